"""``python -m sedlib``."""

from sedlib.cli import main

if __name__ == "__main__":
    main()
