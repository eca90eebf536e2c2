// durable_peers rocksdb|ceiling FOLDER ROWS
//
// Each line of input is a load: its seconds, its writers, their rows a call, and its readers. The
// answer is two lines, with the seconds that each write and each read took.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <random>
#include <ranges>
#include <string>
#include <thread>
#include <vector>

#include "tests/bench/durable/peer.h"

namespace tensorops::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kRowsInRead = 16;

std::vector<double> CallUntil(Clock::time_point end, Peer& peer, int64_t table_rows, int rows,
                              bool writes) {
  std::mt19937_64 random(std::random_device{}());
  std::vector<int64_t> ids(rows);
  std::vector<double> times;
  while (Clock::now() < end) {
    std::ranges::generate(ids, [&] { return random() % table_rows; });
    const Clock::time_point start = Clock::now();
    writes ? peer.Add(ids) : peer.Take(ids);
    times.push_back(Seconds(Clock::now() - start).count());
    if (!writes) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return times;
}

void PrintTimes(std::span<const std::vector<double>> callers) {
  for (const double time : callers | std::views::join) std::cout << time << ' ';
  std::cout << '\n' << std::flush;
}

void Serve(Peer& peer, int64_t table_rows) {
  std::cout << "ready\n" << std::flush;
  double seconds = 0;
  for (int writers = 0, rows = 0, readers = 0; std::cin >> seconds >> writers >> rows >> readers;) {
    const auto end = Clock::now() + std::chrono::duration_cast<Clock::duration>(Seconds(seconds));
    std::vector<std::vector<double>> times(writers + readers);
    std::vector<std::jthread> threads;
    threads.reserve(times.size());
    for (int i = 0; i < writers + readers; ++i) {
      threads.emplace_back([&, i] {
        times[i] = CallUntil(end, peer, table_rows, i < writers ? rows : kRowsInRead, i < writers);
      });
    }
    threads.clear();
    PrintTimes(std::span(times).first(writers));
    PrintTimes(std::span(times).last(readers));
  }
}

}  // namespace
}  // namespace tensorops::bench

int main(int argc, char** argv) {
  namespace bench = tensorops::bench;
  if (argc != 4) return 2;
  const int64_t rows = std::stoll(argv[3]);
  const auto open = std::string(argv[1]) == "rocksdb" ? bench::OpenRocksDb : bench::OpenCeiling;
  bench::Serve(*open(argv[2], rows), rows);
}
