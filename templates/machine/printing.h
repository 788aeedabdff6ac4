// A kernel's printf. Its arguments lie one after another, each aligned to its own size.
//
// It does without <string>, which would add a tenth to the time that the engine takes to build.
#pragma once
#include <stdio.h>

#include "machine/memory.h"

namespace ulp::machine {

// Text that has no end in its region counts as empty.
__attribute__((cold)) inline const char* text_at(Worker& worker, Thread& thread, u64 address) {
  if (!address) return "(null)";
  for (u64 length = 0;; length++) {
    const u8* byte = locate(worker, thread, address + length, 1).bytes;
    if (!byte) return "";
    if (!*byte) return (const char*)byte - length;
  }
}

struct PrintedArguments {
  Worker& worker;
  Thread& thread;
  u64 address, offset = 0;
  u32 taken = 0;

  __attribute__((cold)) u64 next(u32 width) {
    offset = (offset + width - 1) / width * width + width, taken++;
    const u8* bytes = locate(worker, thread, address + offset - width, width).bytes;
    return bytes ? read_bits(bytes, width) : 0;
  }
};

// Prints one conversion, such as %5.2f, which has `length` characters.
__attribute__((cold)) inline void print_one(int file, const char* conversion, size_t length,
                                            PrintedArguments& arguments) {
  char piece[64] = {};
  for (size_t n = 0, end = 0; n < length && end < sizeof piece - 16; n++) {
    if (conversion[n] == '*') {
      end += sprintf(piece + end, "%d", int(arguments.next(4)));
    } else {
      piece[end++] = conversion[n];
    }
  }
  const char kind = conversion[length - 1];
  if (strchr("aAeEfFgG", kind)) {
    dprintf(file, piece, bit_cast<double>(arguments.next(8)));
  } else if (kind == 's') {
    dprintf(file, piece, text_at(arguments.worker, arguments.thread, arguments.next(8)));
  } else if (strchr("cdiouxXp", kind)) {
    dprintf(file, piece, arguments.next(strpbrk(piece, "lzp") ? 8 : 4));
  } else {
    dprintf(file, "%s", kind == '%' ? "%" : piece);
  }
}

// Returns how many arguments it took, as the device's printf does.
__attribute__((cold)) inline u32 print(Worker& worker, Thread& thread, u64 format, u64 address) {
  const int file = int(worker.grid.launch.print_file);
  PrintedArguments arguments = {worker, thread, address};
  for (const char* rest = text_at(worker, thread, format); *rest;) {
    size_t length = strcspn(rest, "%");
    if (length) {
      dprintf(file, "%.*s", int(length), rest);
    } else {
      length = 2 + strspn(rest + 1, "0123456789#+-. *hlz");
      if (!rest[length - 1]) break;
      print_one(file, rest, length, arguments);
    }
    rest += length;
  }
  return arguments.taken;
}

}  // namespace ulp::machine
