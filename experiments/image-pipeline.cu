// A swirl, a blur and a sharpening of a picture with any number of channels.

__constant__ float taps[3] = {0.3f, 0.4f, 0.3f};

template <class T>
__device__ float pixel(const T* image, int x, int y, int width, int height, int channels) {
  x = min(max(x, 0), width - 1), y = min(max(y, 0), height - 1);
  return image[(y * width + x) * channels + blockIdx.z];
}

// Turns the picture about its centre, more the farther out, and reads it bilinearly.
__global__ void warp(const unsigned char* picture, float* warped, int width, int height, int channels) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float dx = x - 0.5f * width, dy = y - 0.5f * height;
  float angle = 0.2f + (dx * dx + dy * dy) / (width * height);
  // sinf and cosf come from each target's own library, whatever the flags.
  float s = sinf(angle), c = cosf(angle);
  float u = c * dx - s * dy + 0.5f * width, v = s * dx + c * dy + 0.5f * height;
  int left = (int)floorf(u), top = (int)floorf(v);
  float across = u - left, down = v - top, rows[2];
  for (int k = 0; k < 2; k++) {
    float first = pixel(picture, left, top + k, width, height, channels);
    rows[k] = first + across * (pixel(picture, left + 1, top + k, width, height, channels) - first);
  }
  warped[(y * width + x) * channels + blockIdx.z] = rows[0] + down * (rows[1] - rows[0]);
}

__global__ void blur(const float* warped, float* blurred, int width, int height, int channels) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int j = -1; j <= 1; j++) {
    float row = 0;
    for (int i = -1; i <= 1; i++) row += taps[i + 1] * pixel(warped, x + i, y + j, width, height, channels);
    sum += taps[j + 1] * row;
  }
  blurred[(y * width + x) * channels + blockIdx.z] = sum;
}

// An unsharp mask, rounded to 8 bits. A value near a half goes either way on its last bit.
__global__ void sharpen(const float* warped, const float* blurred, unsigned char* result, int width,
                        int height, int channels) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  int i = (y * width + x) * channels + blockIdx.z;
  float value = warped[i] + 1.5f * (warped[i] - blurred[i]);
  result[i] = (unsigned char)fminf(fmaxf(value + 0.5f, 0.0f), 255.0f);
}
