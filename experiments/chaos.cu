// One Euler step of the Lorenz system, for a path in each thread.
__global__ void lorenz(float3* state, float dt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float3 s = state[i];
  state[i].x = s.x + dt * 10.0f * (s.y - s.x);
  state[i].y = s.y + dt * (s.x * (28.0f - s.z) - s.y);
  state[i].z = s.z + dt * (s.x * s.y - 8.0f / 3.0f * s.z);
}
