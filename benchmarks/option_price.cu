// The Black-Scholes price of a call, with a polynomial for the normal distribution: 35 operations.
__device__ float normal(float d) {
  float k = 1.0f / (1.0f + 0.33267f * fabsf(d));
  float tail = 0.39894228f * expf(-0.5f * d * d) * k * (0.4361836f + k * (-0.1201676f + k * 0.937298f));
  return d > 0 ? 1.0f - tail : tail;
}

__device__ float price(float spot, float strike, float years, float rate, float sigma) {
  float spread = sigma * sqrtf(years);
  float d = (logf(spot / strike) + (rate + 0.5f * sigma * sigma) * years) / spread;
  return spot * normal(d) - strike * expf(-rate * years) * normal(d - spread);
}
