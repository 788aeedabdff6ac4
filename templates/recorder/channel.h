// The program's end of its socket to ulpscope. Mirrors ulpscope.recording.channel.
#pragma once
#include <cuda_runtime_api.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <initializer_list>
#include <mutex>

namespace ulp::recorder {

using u64 = uint64_t;

struct Word {
  u64 bits;
  template <class T>
  Word(T value) : bits(u64(value)) {}
};

struct Order {
  u64 command, words[4];
};

// The program's threads take turns. It is never destroyed, as a destructor may still call CUDA.
struct Turn : std::lock_guard<std::recursive_mutex> {
  Turn() : lock_guard(mutex()) {}
  static std::recursive_mutex& mutex() {
    static auto* one = new std::recursive_mutex;
    return *one;
  }
};

inline int number_in(const char* variable) {
  const char* text = getenv(variable);
  return text ? atoi(text) : -1;
}

// With ulpscope gone, nobody waits for the program.
template <class Call, class Byte>
void transfer(Call call, Byte* bytes, size_t size) {
  static const int socket = number_in("ULPSCOPE_CHANNEL");
  while (size) {
    const ssize_t done = TEMP_FAILURE_RETRY(call(socket, bytes, size));
    if (done <= 0) _exit(125);
    bytes += done, size -= done;
  }
}

inline void send(Report report, std::initializer_list<Word> words, const void* data, size_t size) {
  u64 head[20] = {u64(report), size};
  memcpy(head + 2, words.begin(), words.size() * sizeof(u64));
  transfer(write, (const char*)head, sizeof head);
  transfer(write, (const char*)data, size);
}

// Carries out an order other than GO_ON, and sends its answer.
void obey(const Order& order);

// Waits until ulpscope lets the program go on, and returns that order.
inline Order tell(Report report, std::initializer_list<Word> words, const char* text = "") {
  Turn turn;
  send(report, words, text, strlen(text));
  for (Order order;; obey(order)) {
    transfer(read, (char*)&order, sizeof order);
    if (Command(order.command) == Command::GO_ON) return order;
  }
}

}  // namespace ulp::recorder
