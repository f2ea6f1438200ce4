"""The tensor arithmetic that learners share."""
