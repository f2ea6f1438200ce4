"""`fsl VERB key=value ...` is `python -m fsl.VERB key=value ...`."""

import sys
from importlib import import_module

from fsl import __version__
from fsl.errors import FslError, suggest

VERBS = ("tune", "train", "evaluate", "pretrain", "reproduce", "export", "score")


def main() -> int:
    verb, *arguments = sys.argv[1:] or ["--help"]
    if verb in VERBS:
        return import_module(f"fsl.{verb}").main(arguments)
    if verb == "--version":
        print(__version__)
    elif verb in ("-h", "--help"):
        print("usage: fsl COMMAND [key=value ...]    (fsl COMMAND --help lists the keys)\n")
        for name in VERBS:
            print(f"  {name:<9} {str(import_module(f'fsl.{name}').__doc__).splitlines()[0]}")
    else:
        print(f"error: There is no command {verb!r}. {suggest(verb, VERBS)}", file=sys.stderr)
        return FslError.status
    return 0


if __name__ == "__main__":
    sys.exit(main())
