"""`python -m fitline`."""

from fitline.cli import main

if __name__ == "__main__":
    main()
