"""svmqp export"""

import warnings
from argparse import Namespace

from svmqp.cli.messages import note
from svmqp.cli.outputs import Kind, check_output
from svmqp.cli.predictor import Predictor
from svmqp.errors import listed
from svmqp.export import require_onnx, to_onnx
from svmqp.files.atomic import replacing
from svmqp.files.data.array_table import labels_file
from svmqp.files.models.saving import load


def run(options: Namespace) -> None:
    require_onnx()
    from svmqp.export.checking import flat_steps
    from svmqp.export.samples import sample_rows

    predictor = Predictor(options.model)  # which refuses a file that does not end in an SVM
    labels = options.check and labels_file(options.check, options.labels)
    kind = Kind("an ONNX model", _is_onnx)
    check_output(options.output, kind, [options.model, options.check, labels], options.force)
    if predictor.width is None:
        raise ValueError(
            f"cannot export {options.model}: its front-end for pictures, "
            f"{predictor.steps[0]['type']}, has no ONNX form"
        )
    model = load(options.model)
    if options.check:
        X, source = predictor.raw_input(options.check, options), f"rows of {options.check}"
    else:
        X, source = sample_rows([step for _, step in flat_steps(model)]), "made-up rows"
    if not X.shape[0]:
        raise ValueError(f"{options.check} has no rows of data")
    with warnings.catch_warnings():  # the reader has matched the names already
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        exported = to_onnx(model, X if hasattr(X, "columns") else X.astype(float))
    with replacing(options.output) as stream:
        stream.write(exported.SerializeToString())
    note(f"{options.output} agrees with the model on {X.shape[0]:,} {source}", options.quiet)
    for side, values in ("inputs", exported.graph.input), ("outputs", exported.graph.output):
        note(f"its {side}: {listed([value.name for value in values])}", options.quiet)


def _is_onnx(path: str) -> bool:
    import onnx
    from google.protobuf.message import DecodeError

    with open(path, "rb") as stream:
        if stream.read(1) != b"\x08":  # the tag of ir_version, which comes first
            return False
    try:
        return bool(onnx.load(path, "protobuf", load_external_data=False).graph.node)
    except DecodeError:
        return False
