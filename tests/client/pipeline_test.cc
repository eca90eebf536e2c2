// Run by cli/test_pipeline.py, which gives a server's address and cuts the connection to it.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "client/cpp/client.h"

namespace tensorops::client {
namespace {

constexpr char kTotal[] = "@pipeline-total";

Tensor Scalar(int64_t value) {
  Tensor tensor = Tensor::Allocate({Dtype::kI64, {}}, DefaultPool()).value();
  tensor.span<int64_t>()[0] = value;
  return tensor;
}

Request Add(int64_t position, int64_t amount) {
  Request request{.inputs = {{"at", Scalar(position)}, {"amount", Scalar(amount)}}};
  v1::Step& step = *request.message.add_steps();
  step.mutable_linear_scatter()->set_operand(kTotal);
  step.mutable_linear_scatter()->set_indices("at");
  step.mutable_linear_scatter()->set_updates("amount");
  step.mutable_linear_scatter()->set_combiner(v1::COMBINER_ADD);
  step.add_results(kTotal);
  return request;
}

Request Echo(int64_t value) {
  Request request{.inputs = {{"x", Scalar(value)}}};
  request.message.add_outputs("x");
  return request;
}

Request Unreadable() {
  Request request = Echo(0);
  request.inputs[0].load = [](const Tensor&) { return absl::DataLossError("bad disk"); };
  return request;
}

TEST(Pipeline, AnswersInOrderAndWritesOnceWhateverFailsOnTheWay) {
  constexpr int kRounds = 300;
  const auto client = Connect({.address = std::getenv("TENSOROPS_ADDRESS")}).value();
  ASSERT_TRUE(client->Upload({kTotal, Scalar(0)}, {.overwrite = true, .ephemeral = true}).ok());
  const std::unique_ptr<Pipeline> pipeline = client->OpenPipeline();
  for (int i = 1; i <= kRounds; ++i) {
    for (const Request& request : {Add(0, i), Echo(i), Add(5, i)}) {
      pipeline->Send(request, absl::Minutes(1));
    }
    if (i % 100 == 0) pipeline->Send(Unreadable(), absl::Minutes(1));
    if (i % 70 == 0) pipeline->Send({}, absl::Minutes(1));
  }
  const auto next = [&] { return pipeline->Receive(absl::InfiniteFuture()).value(); };
  for (int i = 1; i <= kRounds; ++i) {
    ASSERT_EQ(next().status(), absl::OkStatus());
    ASSERT_EQ(next().value().outputs[0].tensor.span<int64_t>()[0], i);
    ASSERT_EQ(next().status().code(), absl::StatusCode::kOutOfRange);
    if (i % 100 == 0) {
      ASSERT_EQ(next().status().message(), "bad disk");
    }
    if (i % 70 == 0) {
      ASSERT_EQ(next().status().code(), absl::StatusCode::kInvalidArgument);
    }
  }
  EXPECT_FALSE(pipeline->Receive(absl::InfiniteFuture()).has_value());
  EXPECT_EQ(client->Download(kTotal).value().span<int64_t>()[0], kRounds * (kRounds + 1) / 2);
}

TEST(Pipeline, ARepeatedReadNeverSeesAWriteSentAfterIt) {
  constexpr int kRounds = 600;
  const auto client = Connect({.address = std::getenv("TENSOROPS_ADDRESS")}).value();
  ASSERT_TRUE(client->Upload({kTotal, Scalar(0)}, {.overwrite = true, .ephemeral = true}).ok());
  const std::unique_ptr<Pipeline> pipeline = client->OpenPipeline();
  Request read;
  read.message.add_outputs(kTotal);
  for (int i = 0; i < kRounds; ++i) {
    for (const Request& request : {read, Add(0, 1)}) pipeline->Send(request, absl::Minutes(1));
  }
  for (int i = 0; i < kRounds; ++i) {
    const absl::StatusOr<Reply> total = pipeline->Receive(absl::InfiniteFuture()).value();
    if (!absl::IsAborted(total.status())) {
      ASSERT_EQ(total.value().outputs[0].tensor.span<int64_t>()[0], i);
    }
    ASSERT_EQ(pipeline->Receive(absl::InfiniteFuture()).value().status(), absl::OkStatus());
  }
}

TEST(Pipeline, ARepeatedWriteThatFollowsALaterOneSaysSo) {
  constexpr int kRounds = 600;
  const auto client = Connect({.address = std::getenv("TENSOROPS_ADDRESS")}).value();
  const std::unique_ptr<Pipeline> pipeline = client->OpenPipeline();
  const auto copy = [](const Name& from, const Name& to) {
    Request request{.inputs = {{"x", Scalar(1)}}};
    request.message.set_ephemeral(true);
    request.message.add_steps()->mutable_copy()->set_operand(from);
    request.message.mutable_steps(0)->add_results(to);
    return request;
  };
  // In order, each first copy fails, since only the second makes its operand.
  for (int i = 0; i < kRounds; ++i) {
    const Name name = "@pipeline-" + std::to_string(i);
    pipeline->Send(copy(name, name + "-copy"), absl::Minutes(1));
    pipeline->Send(copy("x", name), absl::Minutes(1));
  }
  std::vector<absl::Status> firsts;
  for (int i = 0; i < kRounds; ++i) {
    firsts.push_back(pipeline->Receive(absl::InfiniteFuture()).value().status());
    ASSERT_EQ(pipeline->Receive(absl::InfiniteFuture()).value().status(), absl::OkStatus());
  }
  const auto overtaken = [](const absl::Status& status) {
    return CauseOf(status) == Cause::kOvertaken && OutcomeOf(status) == WriteOutcome::kApplied;
  };
  const auto copies = std::ssize(client->List("@pipeline-").value()) - kRounds;
  EXPECT_EQ(std::ranges::count_if(firsts, overtaken), copies);
  EXPECT_EQ(std::ranges::count_if(firsts, absl::IsNotFound), kRounds - copies);
}

TEST(Pipeline, OnShardsNoWriteToAReplacedTensorIsRepeatedOutOfOrder) {
  const ConnectOptions options{.address = std::getenv("TENSOROPS_ADDRESS")};
  const auto client = Connect(options).value();
  const auto other = Connect(options).value();
  const std::unique_ptr<Pipeline> pipeline = client->OpenPipeline();
  const auto next = [&] { return pipeline->Receive(absl::InfiniteFuture()).value().status(); };
  for (int round = 0; round < 20; ++round) {
    ASSERT_TRUE(other->Upload({kTotal, Scalar(0)}, {.overwrite = true, .ephemeral = true}).ok());
    for (const int amount : {1, 10}) pipeline->Send(Add(0, amount), absl::Minutes(1));
    // The client remembers the tensor of the round before. Only the last request can be repeated.
    ASSERT_EQ(next().code(), round == 0 ? absl::StatusCode::kOk : absl::StatusCode::kAborted);
    ASSERT_EQ(next(), absl::OkStatus());
    ASSERT_EQ(other->Download(kTotal).value().span<int64_t>()[0], round == 0 ? 11 : 10);
  }
}

}  // namespace
}  // namespace tensorops::client
