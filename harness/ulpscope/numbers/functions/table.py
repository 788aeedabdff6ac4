"""One row for each math function. Adding a function is adding a row.

A primitive has an mpmath function here and wide and narrow versions in templates/numbers/.
Every other function is a formula of primitives, in templates/reference/composed.h.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

INF = math.inf


@dataclass(frozen=True)
class Function:
    """What is known of one math function.

    arguments   a letter each: r real, i integer, p pointer to a real result, q pointer to an
                integer result, v vector of reals, s string
    result      the C type returned, if it is not that of the arguments
    library     who has it under its C name: "c" for every math.h, "cuda" for CUDA alone, or ""
    intrinsic   the approximate float version
    short       the version for half and bfloat16
    exact       mpmath's name for a primitive, or that of a function in ulpscope.exact.functions
    domain      outside it the result is NaN
    values      results that are exact, infinite or limits; 0 stands for both zeros
    screen_ulps a bound for the double version, on CUDA and in the common C libraries
    grows, decays, oscillates, slack, curvature, sinusoid: see templates/numbers/ball_functions.h
    """

    name: str
    arguments: str = "r"
    result: str = ""
    library: str = "c"
    intrinsic: str = ""
    short: str = ""
    exact: str = ""
    domain: tuple[float, float] = (-INF, INF)
    values: Mapping[float, float] = field(default_factory=dict, hash=False)
    screen_ulps: int = 4
    grows: bool = False
    decays: bool = False
    oscillates: bool = False
    slack: str = ""
    curvature: float = 0
    sinusoid: bool = False


F = Function
_EXP = {-INF: 0, 0: 1, INF: INF}
_LOG = {0: -INF, 1: 0, INF: INF}
_UNBOUNDED = {-INF: -INF, INF: INF}
_SIGMOID = {-INF: -1, INF: 1}
_POLES = {-1.0: -INF, 1: INF}
_FADES = {-INF: 0, INF: 0}
_NEUMANN = {0: -INF, INF: 0}
_POSITIVE = (0, INF)
_UNIT = (-1, 1)

# fmt: off
FUNCTIONS = {function.name: function for function in (
    F("cbrt", exact="real_cbrt", values=_UNBOUNDED, screen_ulps=6),
    F("exp", intrinsic="__expf", short="hexp", exact="exp", values=_EXP, grows=True, decays=True),
    F("exp2", short="hexp2", exact="exp2", values=_EXP, grows=True, decays=True),
    F("exp10", intrinsic="__exp10f", short="hexp10", exact="exp10", values=_EXP, grows=True,
      decays=True),
    F("expm1", exact="expm1", values={-INF: -1, INF: INF}, grows=True),
    F("log", intrinsic="__logf", short="hlog", exact="log", domain=_POSITIVE, values=_LOG),
    F("log2", intrinsic="__log2f", short="hlog2", exact="log2", domain=_POSITIVE, values=_LOG),
    F("log10", intrinsic="__log10f", short="hlog10", exact="log10", domain=_POSITIVE, values=_LOG),
    F("log1p", exact="log1p", domain=(-1, INF), values={-1: -INF, INF: INF}),
    F("sin", intrinsic="__sinf", short="hsin", exact="sin", oscillates=True, sinusoid=True),
    F("cos", intrinsic="__cosf", short="hcos", exact="cos", values={0: 1}, oscillates=True,
      curvature=-0.5, sinusoid=True),
    F("tan", intrinsic="__tanf", exact="tan", oscillates=True),
    F("sinpi", library="cuda", exact="sinpi", oscillates=True),
    F("cospi", library="cuda", exact="cospi", values={0: 1}, oscillates=True),
    F("asin", exact="asin", domain=_UNIT),
    F("acos", exact="acos", domain=_UNIT, values={1: 0}),
    F("atan", exact="atan"),
    F("atan2", "rr", exact="atan2"),
    F("sinh", exact="sinh", values=_UNBOUNDED, grows=True),
    F("cosh", exact="cosh", values={-INF: INF, 0: 1, INF: INF}, grows=True, curvature=0.5),
    F("tanh", intrinsic="__tanhf", short="htanh", exact="tanh", values=_SIGMOID),
    F("asinh", exact="asinh", values=_UNBOUNDED, screen_ulps=6),
    F("acosh", exact="acosh", domain=(1, INF), values={1: 0, INF: INF}, screen_ulps=6),
    F("atanh", exact="atanh", domain=_UNIT, values=_POLES),
    F("pow", "rr", intrinsic="__powf", exact="power", grows=True, decays=True),
    F("erf", exact="erf", values=_SIGMOID),
    F("erfc", exact="erfc", values={-INF: 2, 0: 1, INF: 0}, decays=True, screen_ulps=10),
    F("erfcx", library="cuda", exact="erfcx", values={-INF: INF, 0: 1, INF: 0}, grows=True,
      decays=True, screen_ulps=8),
    F("erfinv", library="cuda", exact="erfinv", domain=_UNIT, values=_POLES, screen_ulps=10),
    F("erfcinv", library="cuda", exact="erfcinv", domain=(0, 2), values={0: INF, 1: 0, 2: -INF},
      screen_ulps=12),
    F("tgamma", exact="gamma", values={INF: INF}, grows=True, decays=True, oscillates=True,
      screen_ulps=20),
    F("lgamma", exact="lgamma", values={-INF: INF, 0: INF, 1: 0, 2: 0, INF: INF}, grows=True,
      oscillates=True, screen_ulps=12, slack="lgamma"),
    F("j0", exact="j0", values=_FADES | {0: 1}, oscillates=True, screen_ulps=14, slack="bessel",
      curvature=-0.25),
    F("j1", exact="j1", values=_FADES, oscillates=True, screen_ulps=14, slack="bessel"),
    F("y0", exact="y0", domain=_POSITIVE, values=_NEUMANN, oscillates=True, screen_ulps=14,
      slack="bessel"),
    F("y1", exact="y1", domain=_POSITIVE, values=_NEUMANN, grows=True, oscillates=True,
      screen_ulps=14, slack="bessel"),
    F("jn", "ir", exact="jn", decays=True, oscillates=True, screen_ulps=14, slack="bessel"),
    F("yn", "ir", exact="yn", grows=True, oscillates=True, screen_ulps=14, slack="bessel"),
    F("cyl_bessel_i0", library="cuda", exact="i0", values={-INF: INF, 0: 1, INF: INF}, grows=True,
      screen_ulps=12, curvature=0.25),
    F("cyl_bessel_i1", library="cuda", exact="i1", values=_UNBOUNDED, grows=True, screen_ulps=12),

    F("add", "rr", library="", short="__hadd"),
    F("sub", "rr", library="", short="__hsub"),
    F("mul", "rr", library="", short="__hmul"),
    F("div", "rr", library="", intrinsic="__fdividef", short="__hdiv"),
    F("neg", library="", short="__hneg"),
    F("rcp", library="", short="hrcp"),
    F("saturate", library="", intrinsic="__saturatef"),
    F("identity", library=""),
    F("fma", "rrr", short="__hfma"),
    F("sqrt", short="hsqrt"),
    F("rsqrt", library="cuda", short="hrsqrt"),
    F("rcbrt", library="cuda"),
    F("hypot", "rr"),
    F("rhypot", "rr", library="cuda"),
    F("norm3d", "rrr", library="cuda"),
    F("rnorm3d", "rrr", library="cuda"),
    F("norm4d", "rrrr", library="cuda"),
    F("rnorm4d", "rrrr", library="cuda"),
    F("norm", "iv", library="cuda"),
    F("rnorm", "iv", library="cuda"),
    F("sincos", "rpp", "void", intrinsic="__sincosf"),
    F("sincospi", "rpp", "void", library="cuda"),
    F("normcdf", library="cuda"),
    F("normcdfinv", library="cuda"),
    F("fabs", short="__habs"),
    F("copysign", "rr"),
    F("fmin", "rr", short="__hmin"),
    F("fmax", "rr", short="__hmax"),
    F("fdim", "rr"),
    F("fmod", "rr"),
    F("remainder", "rr"),
    F("remquo", "rrq"),
    F("modf", "rp"),
    F("frexp", "rq"),
    F("ldexp", "ri"),
    F("scalbn", "ri"),
    F("scalbln", "ri"),
    F("logb"),
    F("ilogb", result="int"),
    F("nextafter", "rr"),
    F("floor", short="hfloor"),
    F("ceil", short="hceil"),
    F("trunc", short="htrunc"),
    F("rint", short="hrint"),
    F("nearbyint"),
    F("round"),
    F("lrint", result="long"),
    F("lround", result="long"),
    F("llrint", result="long long"),
    F("llround", result="long long"),
    F("nan", "s"),
    F("isnan", result="bool", short="__hisnan"),
    F("isinf", result="bool"),
    F("isfinite", result="bool"),
    F("signbit", result="bool"),
)}
# fmt: on

PRIMITIVES = tuple(function for function in FUNCTIONS.values() if function.exact)
