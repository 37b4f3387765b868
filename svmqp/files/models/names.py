"""Our names beside libsvm's, in the order of its options -s and -t."""

KINDS = {
    "SVM": "c_svc",
    "NuSVC": "nu_svc",
    "OneClassSVM": "one_class",
    "SVR": "epsilon_svr",
    "NuSVR": "nu_svr",
}

LINEAR_TYPES = {"LinearSVC": "linear_svc", "LinearSVR": "linear_svr"}  # which libsvm lacks
ALL_KINDS = (*KINDS, *LINEAR_TYPES)

KERNELS = {
    "linear": "linear",
    "poly": "polynomial",
    "rbf": "rbf",
    "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}
