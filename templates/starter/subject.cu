// Put your own function here, or name your own file in the experiment.
// This one loses most of its digits near zero, where the subtraction cancels.
__device__ float growth(float x) {
  return expf(x) - 1.0f;
}
