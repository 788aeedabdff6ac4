// A kernel's printf. Its arguments lie one after another, each aligned to its own size.
#pragma once
#include <stdio.h>

#include <string>

#include "machine/memory.h"

namespace ulp::machine {

inline std::string text_at(Worker& worker, Thread& thread, u64 address) {
  if (!address) return "(null)";
  std::string text;
  for (;; address++) {
    const u8* byte = locate(worker, thread, address, 1).bytes;
    if (!byte || !*byte) return text;
    text += char(*byte);
  }
}

// Returns how many arguments it took, as the device's printf does.
inline u32 print(Worker& worker, Thread& thread, u64 format_address, u64 arguments) {
  const int file = int(worker.grid.launch.print_file);
  const std::string format = text_at(worker, thread, format_address);
  u64 offset = 0;
  u32 taken = 0;
  auto next = [&](u32 width) {
    offset = (offset + width - 1) / width * width + width, taken++;
    const u8* bytes = locate(worker, thread, arguments + offset - width, width).bytes;
    return bytes ? read_bits(bytes, width) : 0;
  };
  for (size_t at = 0; at < format.size();) {
    const size_t start = format.find('%', at);
    const size_t last =
        start == format.npos ? start : format.find_first_not_of("0123456789#+-. *hlz", start + 1);
    dprintf(file, "%s", format.substr(at, last == format.npos ? last : start - at).c_str());
    if (last == format.npos) break;
    std::string piece = format.substr(start, last + 1 - start);
    for (size_t star; (star = piece.find('*')) != piece.npos;) {
      piece.replace(star, 1, std::to_string(int(next(4))));
    }
    const char kind = piece.back();
    if (strchr("aAeEfFgG", kind)) {
      dprintf(file, piece.c_str(), bit_cast<double>(next(8)));
    } else if (kind == 's') {
      dprintf(file, piece.c_str(), text_at(worker, thread, next(8)).c_str());
    } else if (strchr("cdiouxXp", kind)) {
      dprintf(file, piece.c_str(), next(piece.find_first_of("lzp") == piece.npos ? 4 : 8));
    } else {
      dprintf(file, "%s", kind == '%' ? "%" : piece.c_str());
    }
    at = last + 1;
  }
  return taken;
}

}  // namespace ulp::machine
