"""The values of --type by family: libsvm's five, and the two linear ones."""

from svmqp.model import fitted

CLASSIFIERS = (*fitted.CLASSIFIERS, "LinearSVC")
REGRESSORS = (*fitted.REGRESSORS, "LinearSVR")
