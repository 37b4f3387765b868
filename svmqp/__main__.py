import sys

from svmqp.cli.main import script

if __name__ == "__main__":
    sys.exit(script())
