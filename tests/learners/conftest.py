from tests.nn.conftest import _one_thread_and_a_seed  # noqa: F401
