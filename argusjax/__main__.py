"""`python -m argusjax`."""

from argusjax._cli import main

raise SystemExit(main())
