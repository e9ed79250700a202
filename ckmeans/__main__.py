"""`python -m ckmeans` is the `ckmeans` command."""

from .cli import main

raise SystemExit(main())
