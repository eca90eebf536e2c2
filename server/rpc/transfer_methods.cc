// ExportTensors and ImportTensors.
#include <memory>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "core/base/status.h"
#include "proto/wire/listing.h"
#include "server/base/hash.h"
#include "server/rpc/unary_handler.h"

namespace tensorops::server {
namespace {

// Parsing multiplies a message's bytes, outside the memory limit.
constexpr size_t kMaxImportMessageBytes = 4 << 20;

class ExportMessages final : public Outgoing {
 public:
  ExportMessages(std::unique_ptr<Exporter> exporter, Call& call, absl::Time start)
      : exporter_(std::move(exporter)), call_(call), start_(start) {}
  ~ExportMessages() override { call_.Report("", status_, start_); }

  absl::StatusOr<grpc::ByteBuffer> Next() override {
    v1::ExportTensorsResponse response;
    std::vector<Listing> tensors;
    const absl::StatusOr<bool> more = exporter_->Next(tensors, *response.mutable_data());
    if (!more.value_or(false)) {
      status_ = more.status();
      exporter_ = nullptr;
    }
    RETURN_IF_ERROR(more.status());
    for (const Listing& tensor : tensors) wire::EncodeListing(tensor, *response.add_tensors());
    return wire::Encode(response);
  }

  bool done() const override { return exporter_ == nullptr; }
  int64_t size() const override { return wire::kChunkBytes; }

 private:
  std::unique_ptr<Exporter> exporter_;
  Call& call_;
  const absl::Time start_;
  absl::Status status_ = absl::CancelledError("");
};

class ExportHandler final : public Handler {
 public:
  explicit ExportHandler(Call& call) : call_(call) {}

  void OnMessage(grpc::ByteBuffer& message) override {
    const absl::Time start = absl::Now();
    const absl::Status status = [&] {
      ASSIGN_OR_RETURN(const auto request, DecodeKnown<v1::ExportTensorsRequest>(message));
      ASSIGN_OR_RETURN(auto exporter, call_.service().backend.Export(StoredName(request.prefix()),
                                                                     call_.caller()));
      call_.Send(std::make_unique<ExportMessages>(std::move(exporter), call_, start));
      return absl::OkStatus();
    }();
    if (!status.ok()) call_.Report("", status, start);
    call_.Finish(status);
  }

  void OnEnd() override { call_.Finish(NoRequest()); }

 private:
  Call& call_;
};

class ImportHandler final : public Handler {
 public:
  explicit ImportHandler(Call& call) : call_(call) {}

  void OnMessage(grpc::ByteBuffer& message) override {
    const absl::StatusOr<bool> committed = Take(message);
    if (committed.value_or(false)) call_.Send(wire::Encode(v1::ImportTensorsResponse()));
    if (committed.value_or(true)) End(committed.status());
  }

  void OnEnd() override {
    End(InvalidArgument("the call ended with no commit, so nothing was stored"));
  }

 private:
  absl::StatusOr<bool> Take(const grpc::ByteBuffer& message) {
    if (!call_.may_write())
      return absl::PermissionDeniedError("the token is read-only, and cannot store tensors");
    ASSIGN_OR_RETURN(const auto request,
                     DecodeKnown<v1::ImportTensorsRequest>(message, kMaxImportMessageBytes));
    if (importer_ == nullptr) {
      ASSIGN_OR_RETURN(importer_,
                       call_.service().backend.Import(request.overwrite(), call_.caller()));
    }
    for (const v1::StoredTensor& tensor : request.tensors()) {
      if (const int limit = call_.service().limits.max_rank; tensor.shape_size() > limit) {
        return absl::ResourceExhaustedError(absl::StrCat(Quoted(tensor.name()), " has rank ",
                                                         tensor.shape_size(), ", but the limit is ",
                                                         limit));
      }
      ASSIGN_OR_RETURN(Listing listing, wire::DecodeListing(tensor));
      RETURN_IF_ERROR(importer_->Announce(std::move(listing)));
    }
    RETURN_IF_ERROR(importer_->Append(AsBytes(request.data())));
    if (request.commit()) RETURN_IF_ERROR(importer_->Commit());
    return request.commit();
  }

  void End(const absl::Status& status) {
    importer_ = nullptr;
    call_.Report("", status, start_);
    call_.Finish(WithDefaultOutcome(WriteOutcome::kNotApplied, status));
  }

  Call& call_;
  const absl::Time start_ = absl::Now();
  std::unique_ptr<Importer> importer_;
};

}  // namespace

absl::Span<const Method> TransferMethods() {
  static const Method kMethods[] = {
      {wire::kExportTensorsMethod, "ExportTensors", Access::kToken, Make<ExportHandler>},
      {wire::kImportTensorsMethod, "ImportTensors", Access::kToken, Make<ImportHandler>},
  };
  return kMethods;
}

}  // namespace tensorops::server
