// Shares a launch's blocks among workers. These are the functions that Python calls.
#pragma once
#include <stdlib.h>

#include "machine/block.h"

namespace ulp::machine {

// Takes the next block, if the launch goes on.
inline bool next_block(Worker& worker) {
  Grid& grid = worker.grid;
  Launch& launch = grid.launch;
  Locked locked(grid);
  // The blocks so far may foretell that the whole would take far too long.
  if (grid.started && double(worker.steps) / grid.started * grid.blocks > 2.0 * launch.most_steps) {
    worker.stop(Event::TOO_LONG, 0);
  }
  if (launch.stopped || grid.started == grid.blocks) return false;
  worker.turn = grid.started++;
  const u64 place = launch.contrary ? grid.blocks - 1 - worker.turn : worker.turn;
  worker.block = place * launch.block_stride;
  pthread_cond_broadcast(&grid.changed);
  return true;
}

inline void* work(void* given) {
  Worker& worker = *(Worker*)given;
  Grid& grid = worker.grid;
  bool stopped = false;
  try {
    while (next_block(worker)) {
      grid.launch.arithmetic->begin_block(worker.block, double(worker.turn) / grid.blocks);
      run_block(worker);
    }
  } catch (const Stopped&) {
    stopped = true;
  }
  Locked locked(grid);
  grid.launch.stopped |= stopped;
  worker.turn = Worker::idle;
  grid.running--;
  pthread_cond_broadcast(&grid.changed);
  return nullptr;
}

inline Worker* new_worker(Grid& grid) {
  const Launch& launch = grid.launch;
  Worker* worker = new Worker{grid};
  worker->regions.assign(launch.regions, launch.regions + launch.region_count);
  for (Region& region : worker->regions) {
    if (!region.is_shared) continue;
    region.bytes = (u8*)calloc(region.size, 1);
    region.tags = (u32*)calloc(region.size, sizeof(u32));
    region.touches = (Touches*)calloc(region.size, sizeof(Touches));
    region.has_tags = true;
  }
  worker->threads.resize(launch.block[0] * launch.block[1] * launch.block[2]);
  for (u32 rank = 0; rank < worker->threads.size(); rank++) worker->threads[rank].rank = rank;
  return worker;
}

inline void hand_over(Launch& launch, const Worker& worker) {
  launch.steps += worker.steps;
  for (const Finding& each : worker.findings) {
    if (launch.finding_count < launch.finding_room) launch.findings[launch.finding_count++] = each;
  }
}

inline void retire(Worker* worker) {
  hand_over(worker->grid.launch, *worker);
  for (Region& region : worker->regions) {
    if (region.is_shared) free(region.bytes), free(region.tags), free(region.touches);
  }
  delete worker;
}

// Names for the numbers that Python places in memory, and for mixed constants.
static Chunk between_launches;

// Forgets every number. Returns whether the heap has its address space.
extern "C" __attribute__((visibility("default"))) bool machine_reset() {
  if (!heap.bits || !heap.types || !heap.mixes || !heap.in_use) return false;
  heap.forget();
  heap.begin_again();
  between_launches = {};
  return true;
}

// Gives names to new numbers of one type, whose rounded values are `bits`.
ULP_KERNEL machine_name(u64 count, Type type, const u64* bits, u32* names) {
  for (u64 n = 0; n < count; n++) {
    const u32 name = names[n] = heap.take(between_launches);
    heap.bits[name] = bits[n], heap.types[name] = type;
  }
}

// The type of the number that each of these tags is a part of.
ULP_KERNEL machine_types(u64 count, const u32* tags, Type* types) {
  for (u64 n = 0; n < count; n++) types[n] = heap.types[name_of(tags[n])];
}

// The first worker is the caller's own thread, so an arithmetic with one worker may call Python.
ULP_KERNEL machine_launch(Launch* launch) {
  Grid grid = {*launch};
  grid.blocks =
      (launch->grid[0] * launch->grid[1] * launch->grid[2] - 1) / launch->block_stride + 1;
  while (grid.workers.size() < launch->workers && grid.workers.size() < grid.blocks) {
    grid.workers.push_back(new_worker(grid));
  }
  const Region& constants = launch->regions[launch->constants];
  for (u64 n = 0; n < constants.size; n += 8) {
    const u64 bits = read_bits(constants.bytes + n, 8);
    grid.constants.push_back(grid.workers[0]->tagged(bits, constants.tags + n, 8));
  }

  std::vector<pthread_t> others;
  grid.running = 1;
  for (size_t n = 1; n < grid.workers.size(); n++) {
    Locked locked(grid);
    pthread_t thread;
    if (pthread_create(&thread, nullptr, work, grid.workers[n])) break;
    others.push_back(thread), grid.running++;
  }
  work(grid.workers[0]);
  for (pthread_t thread : others) pthread_join(thread, nullptr);
  for (Worker* worker : grid.workers) retire(worker);
  between_launches = {};
}

// The operands that `count` values of one type make, each `stride` bytes after the last, and the
// poison of each. What is found on the way is added to the launch's findings.
ULP_KERNEL machine_read(Launch* launch, const u8* bytes, const u32* tags, u64 count, u64 stride,
                        Type type, Operand* operands, u32* poisons) {
  Grid grid = {*launch};
  Worker reader = {grid};
  const u32 width = shape_of(type).bytes;
  for (u64 n = 0; n < count; n++, bytes += stride, tags += stride) {
    poisons[n] =
        resolve(reader, 0, read_bits(bytes, width), ByteTags::at(tags, width), type, operands[n]);
  }
  hand_over(*launch, reader);
}

}  // namespace ulp::machine
