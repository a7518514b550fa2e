"""gistline's command line. Try `python run.py --pipeline summarize`, or `--help`."""

from gistline.cli import main

if __name__ == "__main__":
    main()
