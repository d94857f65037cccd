"""The package's exceptions. Each message is one line that names the cause and the remedy."""


class DepthSrError(Exception):
    """A mistake that the user can mend; the command line prints it without a traceback."""


class SettingsError(DepthSrError):
    """A parameter, preset or recipe that cannot be used."""


class InputError(DepthSrError):
    """An image, message, file or recording that cannot be used."""


class CalibrationError(DepthSrError):
    """Intrinsics or extrinsics that are missing, implausible or do not fit the images."""


class ModelError(DepthSrError):
    """A model that cannot be found, read or run on the chosen device."""
