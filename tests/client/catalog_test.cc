// Run by cli/test_pipeline.py, which gives a server's address.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "client/cpp/client.h"
#include "client/cpp/local.h"

namespace tensorops::client {
namespace {

std::unique_ptr<Client> ConnectToTestServer() {
  return Connect({.address = std::getenv("TENSOROPS_ADDRESS")}).value();
}

Tensor TensorOfText(const std::string& text) {
  Tensor tensor = Tensor::Allocate({Dtype::kU8, {std::ssize(text)}}, DefaultPool()).value();
  std::ranges::copy(text, tensor.span<char>().begin());
  return tensor;
}

class TextSink final : public ExportSink {
 public:
  absl::Status Restart() override { return absl::InternalError("no restart is expected"); }
  absl::Status BeginTensor(const Listing& tensor) override {
    listed.push_back(tensor);
    texts.emplace_back();
    return absl::OkStatus();
  }
  absl::Status Append(wire::Bytes bytes) override {
    texts.back().append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return absl::OkStatus();
  }
  absl::Status EndTensor() override { return absl::OkStatus(); }

  std::vector<Listing> listed;
  std::vector<std::string> texts;
};

TEST(Catalog, ExportShowsAppendsResizesAttributesAndRenames) {
  const auto client = ConnectToTestServer();
  ASSERT_TRUE(client->Upload({"@changed/a", TensorOfText("one")}).ok());
  ASSERT_TRUE(client->Upload({"@changed/b", TensorOfText("three")}).ok());
  EXPECT_EQ(client->Append({"@changed/a", TensorOfText(" two")}).value(), 3);
  ASSERT_TRUE(client->Resize("@changed/b", 2).ok());
  const Attributes attributes = {{"step", "7"}};
  ASSERT_TRUE(client->ChangeAttributes({.name = "@changed/a", .set = attributes}).ok());
  ASSERT_TRUE(client->Rename({{"@changed/a", "@changed/b"}, {"@changed/b", "@changed/a"}}).ok());

  TextSink sink;
  ASSERT_TRUE(client->Export("changed/", sink).ok());
  ASSERT_EQ(sink.texts, (std::vector<std::string>{"th", "one two"}));
  EXPECT_EQ(sink.listed[1].attributes, attributes);
}

TEST(Catalog, AnImportWhoseSourceFailsStoresNothing) {
  const auto client = ConnectToTestServer();
  ASSERT_TRUE(client->Upload({"@kept/a", TensorOfText("old")}).ok());
  const auto read = [](size_t tensor, int64_t, absl::Span<std::byte> bytes) {
    std::ranges::fill(bytes, std::byte{1});
    return tensor == 0 ? absl::OkStatus() : absl::DataLossError("bad disk");
  };
  const TensorType large{Dtype::kU8, {3 << 20}};
  const absl::Status status = client->Import(
      {.tensors = {{"@kept/a", large}, {"@kept/b", large}}, .read = read, .overwrite = true});
  EXPECT_TRUE(absl::IsDataLoss(status)) << status;
  EXPECT_EQ(OutcomeOf(status), WriteOutcome::kNotApplied);

  TextSink sink;
  ASSERT_TRUE(client->Export("kept/", sink).ok());
  EXPECT_EQ(sink.texts, std::vector<std::string>{"old"});
}

TEST(Catalog, ALocalRunRefusesAttributeChanges) {
  Request request{.inputs = {{"@t", TensorOfText("x")}}};
  request.message.add_attributes()->set_name("@t");
  EXPECT_TRUE(absl::IsInvalidArgument(ExecuteLocally(request).status()));
}

}  // namespace
}  // namespace tensorops::client
