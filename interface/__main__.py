"""`python -m tubefit` is the `tubefit` command."""

from tubefit.cli.app import main

if __name__ == "__main__":
    main()
