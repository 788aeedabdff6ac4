// The CPU version of border.cu. It adds in another order, which is rounding, and it has a bug.
void smooth(const float* picture, float* smoothed, int width, int height) {
  for (int y = 0; y < height; y++) {
    const float* row = picture + y * width;
    for (int x = 0; x < width; x++) {
      const int left = x > 0 ? x - 1 : x;
      const int right = x < width - 2 ? x + 1 : x;  // Off by one: it should be width - 1.
      smoothed[y * width + x] = (row[left] + row[right] + 2 * row[x]) / 4;
    }
  }
}
