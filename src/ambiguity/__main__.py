from ambiguity.cli import main

raise SystemExit(main())
