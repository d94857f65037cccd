"""`python -m depth_sr_ros` is `depth-sr`."""

from depth_sr_ros.cli.main import main

raise SystemExit(main())
