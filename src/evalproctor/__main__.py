"""`python -m evalproctor`."""

import os
import sys

if __name__ == "__main__":
    # `-m` puts the working directory first, where an inspected `json.py` would be taken for the real one.
    if not sys.flags.safe_path and sys.path[0] == os.getcwd():
        del sys.path[0]

    from evalproctor.cli import main

    raise SystemExit(main())
