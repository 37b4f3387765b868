import sys

from svmqp.bench import main

if __name__ == "__main__":
    sys.exit(main())
