// What the load tester sends, and how it knows that the answers are right.
#pragma once

#include <cstdint>
#include <memory>

#include "client/cli/arguments.h"
#include "client/cpp/client.h"

namespace tensorops::cli {

// The temporary tensors that a benchmark stores on the server, under unique names.
class ScratchTensors {
 public:
  ScratchTensors(client::Client& server, client::CallOptions options, bool durable);

  client::Client& server() const { return server_; }
  const client::CallOptions& options() const { return options_; }

  Name NewName();

  // Runs a request that writes tensors named by NewName. They are ephemeral unless `durable` was
  // set.
  absl::StatusOr<client::Reply> Create(client::Request request);

  // Deletes every tensor that NewName has named. A signal does not interrupt it.
  absl::Status RemoveAll();

 private:
  client::Client& server_;
  const client::CallOptions options_;
  const bool durable_;
  const std::string prefix_;
  Names names_;
};

// Calls are numbered. Every method is thread-safe, and a wrong answer is DATA_LOSS.
class Workload {
 public:
  virtual ~Workload() = default;

  virtual client::Request MakeCall(uint64_t number) = 0;

  // Checks the answer to a call. A call that failed is not a wrong answer, and gives OK.
  virtual absl::Status CheckCall(uint64_t number, const absl::StatusOr<client::Reply>& reply) = 0;

  // Checks the stored tensors against the writes so far, once no call is in flight.
  virtual absl::Status CheckStored() = 0;
};

absl::StatusOr<std::unique_ptr<Workload>> MakeBuiltInWorkload(const BenchArguments& arguments,
                                                              ScratchTensors& scratch);

// Makes a workload that repeats the user's request. The stored tensors that it writes are replaced
// by scratch copies.
absl::StatusOr<std::unique_ptr<Workload>> MakeRequestWorkload(const RequestFile& file,
                                                              ScratchTensors& scratch);

}  // namespace tensorops::cli
