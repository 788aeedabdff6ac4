// Wide Bessel functions of integer order. Formula numbers are those of the NIST DLMF.
#pragma once
#include "numbers/wide_trig.h"

namespace ulp::math {

// The asymptotic series bottom out near e^-2x, which is 2^-115 here.
constexpr double asymptotic_limit = 40;

// Recurrences take one step per order; beyond this the judge takes over.
constexpr int highest_order = 4096;

// The sums of a_k(order) / x^k over each residue of k modulo 4 (10.17.1).
ULP_OUTLINE void asymptotic_sums(int order, Wide x, Pair (&sums)[4]) {
  Pair eighth = unscaled(0.125 / x), term = {1, 0};
  for (int k = 0; k < 4; k++) sums[k] = {0, 0};
  for (int k = 0; ::fabs(term.hi) > 0x1p-108; k++) {
    sums[k & 3] = sums[k & 3] + term;
    term = term * eighth * (4.0 * order * order - (2 * k + 1.0) * (2 * k + 1.0)) / (k + 1.0);
  }
}

// J and Y at orders 0 and 1, and J at one more order.
struct Cylinder {
  Wide j[2], y[2], j_order;
};

// 10.17.3 and 10.17.4.
ULP_OUTLINE Cylinder hankel(Wide x) {
  Angle angle = reduce(x);
  Wide s = sine(angle), c = sine(angle, 1), amplitude = 1.0 / sqrt(wide(pi()) * x);
  Cylinder result = {};
  for (int order = 0; order < 2; order++) {
    Pair sums[4];
    asymptotic_sums(order, x, sums);
    Wide p = wide(sums[0] - sums[2]), q = wide(sums[1] - sums[3]);
    Wide phase_cos = order ? s - c : s + c, phase_sin = order ? -(s + c) : s - c;
    result.j[order] = amplitude * (p * phase_cos - q * phase_sin);
    result.y[order] = amplitude * (p * phase_sin + q * phase_cos);
  }
  return result;
}

// Miller's downward recurrence, scaled by J0 + 2 J2 + 2 J4 + ... = 1. Y0 is Neumann's series
// (10.23.17) and Y1 its derivative. The starting order has J below 2^-110 of the orders wanted.
ULP_OUTLINE Cylinder miller(int order, Wide x) {
  double reach = ::fmax(order, to_double(x));
  Wide above = 0.0, here = 1.0, scale = 0.0, even = 0.0, odd = 0.0, wanted = 0.0, step = 2.0 / x;
  for (int n = int(reach + 24 + 14 * ::cbrt(reach)); n > 0; n--) {
    Wide below = step * double(n) * here - above;
    if (n == order) wanted = here;
    if (n % 2 == 0) {
      Wide weight = Wide(n % 4 ? -2.0 : 2.0) / double(n);
      scale = scale + scaled(here, 1);
      even = even + weight * here;
      odd = odd + weight * (below - above);
    }
    above = here;
    here = below;
  }
  scale = 1.0 / (scale + here);
  Wide logarithm = log(scaled(x, -1)) + wide(euler()), y_scale = scaled(scale, 1) / wide(pi());
  return {{here * scale, above * scale},
          {(logarithm * here - scaled(even, 1)) * y_scale,
           (logarithm * above - here / x + odd) * y_scale},
          wanted * scale};
}

// Stable for Y always, and for J while the order stays below x.
ULP_OUTLINE Wide upward(int order, Wide x, Wide zeroth, Wide first) {
  for (int n = 1; n <= order; n++) {
    if (!first.regular() && first.m.hi != 0) return first;
    Wide next = 2.0 * n / x * first - zeroth;
    zeroth = first;
    first = next;
  }
  return zeroth;
}

ULP_INLINE bool out_of_reach(int n, Wide x) {
  bool beyond = n > highest_order || n < -highest_order || x.e < -(1 << 14) - 64;
  if (beyond) doubted() = true;
  return beyond;
}

ULP_OUTLINE Wide jn(int n, Wide x) {
  if (out_of_reach(n, x) || x.m.hi != x.m.hi) return x;
  int order = n < 0 ? -n : n;
  Wide a = fabs(x), value;
  if (!x.regular()) {
    value = x == 0.0 && order == 0 ? 1.0 : 0.0;
  } else if (a < asymptotic_limit || a < double(order)) {
    Cylinder all = miller(order, a);
    value = order ? all.j_order : all.j[0];
  } else {
    Cylinder low = hankel(a);
    value = upward(order, a, low.j[0], low.j[1]);
  }
  return order % 2 && (n < 0) != negative(x) ? -value : value;
}

ULP_OUTLINE Wide yn(int n, Wide x) {
  if (out_of_reach(n, x) || x < 0.0 || x.m.hi != x.m.hi) return NAN;
  int order = n < 0 ? -n : n;
  Wide value = x == 0.0 ? -INFINITY : 0.0;
  if (x.regular()) {
    Cylinder low = x < asymptotic_limit ? miller(0, x) : hankel(x);
    value = upward(order, x, low.y[0], low.y[1]);
  }
  return order % 2 && n < 0 ? -value : value;
}

ULP_INLINE Wide j0(Wide x) { return jn(0, x); }
ULP_INLINE Wide j1(Wide x) { return jn(1, x); }
ULP_INLINE Wide y0(Wide x) { return yn(0, x); }
ULP_INLINE Wide y1(Wide x) { return yn(1, x); }

// Where J and Y oscillate, their error is a share of the amplitude and not of the value.
ULP_INLINE Radius bessel_slack(Wide x, int n = 0) {
  double order = n < 0 ? -double(n) : n;
  return fabs(x) < ::fmax(order, 0.5) ? Radius(0.0) : 0x1p-93 * (1 + order) / sqrt(size(x));
}

// 10.25.2 and 10.40.1.
ULP_OUTLINE Wide modified_bessel(int order, Wide x) {
  if (!x.regular() && x.m.hi != 0) return x;
  if (x < asymptotic_limit) {
    Pair quarter_square = unscaled(scaled(x * x, -2)), term = {1, 0}, series = term;
    for (int k = 1; term.hi > 0x1p-108 * series.hi; k++) {
      term = term * quarter_square / double(k * (k + order));
      series = series + term;
    }
    return order ? scaled(x, -1) * wide(series) : wide(series);
  }
  Pair sums[4];
  asymptotic_sums(order, x, sums);
  return exp(x) * wide(sums[0] - sums[1] + sums[2] - sums[3]) / sqrt(scaled(wide(pi()), 1) * x);
}

ULP_OUTLINE Wide cyl_bessel_i0(Wide x) { return modified_bessel(0, fabs(x)); }
ULP_OUTLINE Wide cyl_bessel_i1(Wide x) { return copysign(modified_bessel(1, fabs(x)), x); }

}  // namespace ulp::math
