"""Read your own digits, from a sub-folder for each: python examples/handwriting.py my_digits"""

import sys

from sklearn.pipeline import make_pipeline

from svmqp import SVM, plot
from svmqp.datasets import load_mnist_sample
from svmqp.features import HOG, CenterDigit, read_image_folder

if len(sys.argv) != 2:
    sys.exit(__doc__)
pictures, labels = read_image_folder(sys.argv[1])

model = make_pipeline(CenterDigit(), HOG.multiscale(), SVM(C=10)).fit(*load_mnist_sample())
predicted = model.predict(pictures)
print(f"{sum(predicted == labels)} of {len(labels)} right; see stages.png and mistakes.png")

plot.stages(model, pictures[0]).figure.savefig("stages.png")
plot.mistakes(pictures, labels, predicted).figure.savefig("mistakes.png")
