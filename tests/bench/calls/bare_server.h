// A gRPC server that does no work: one thread, one completion queue and replies made in advance.
#pragma once

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>

#include "core/tensor/memory_pool.h"
#include "proto/transport/grpc_codec.h"

namespace tensorops::bench {

inline constexpr char kBareUnary[] = "/bare.Bare/Unary";
inline constexpr char kBareStream[] = "/bare.Bare/Stream";
inline constexpr char kBareDownload[] = "/bare.Bare/Download";

// On kBareStream, this many messages share a write to the socket.
inline constexpr int kBurst = 16;

class BareServer {
 public:
  BareServer(int64_t reply_bytes, int64_t download_bytes)
      : content_(DefaultPool().Allocate(download_bytes).value()) {
    std::fill_n(content_->data(), download_bytes, std::byte{1});
    reply_ = Piece(0, reply_bytes, /*last=*/true);
    grpc::ServerBuilder builder;
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_WRITE_BUFFER_SIZE, 1 << 20);
    builder.RegisterAsyncGenericService(&service_);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
  }

  int port() const { return port_; }

  [[noreturn]] void Serve() {
    for (int i = 0; i < 64; ++i) Accept();
    void* tag = nullptr;
    for (bool ok = false;;) {
      if (queue_->Next(&tag, &ok)) Advance(static_cast<Call*>(tag), ok);
    }
  }

 private:
  struct Call {
    grpc::GenericServerContext context;
    grpc::GenericServerAsyncReaderWriter stream{&context};
    grpc::ByteBuffer request;
    enum : uint8_t { kAccepting, kReading, kWriting, kFinishing } state = kAccepting;
    int64_t replies = 0;
    int64_t sent = 0;
  };

  grpc::ByteBuffer Piece(int64_t offset, int64_t size, bool last) const {
    v1::ExecuteResponse response;
    response.set_last(last);
    return wire::Encode(response, {{content_, wire::Bytes(content_->data() + offset, size)}});
  }

  void Accept() {
    auto* call = new Call;
    service_.RequestCall(&call->context, &call->stream, queue_.get(), queue_.get(), call);
  }

  void Advance(Call* call, bool ok) {
    if (!ok || call->state == Call::kFinishing) return delete call;
    if (call->state == Call::kAccepting) Accept();
    const std::string& method = call->context.method();
    if (call->state == Call::kAccepting || (call->state == Call::kWriting && call->sent == 0)) {
      call->state = Call::kReading;
      call->stream.Read(&call->request, call);
    } else if (method == kBareUnary) {
      call->state = Call::kFinishing;
      call->stream.WriteAndFinish(reply_, {}, grpc::Status::OK, call);
    } else if (method == kBareStream) {
      call->state = Call::kWriting;
      grpc::WriteOptions options;
      // The first carries the headers, and would never complete if it were buffered.
      if (++call->replies > 1 && call->replies % kBurst != 0) options.set_buffer_hint();
      call->stream.Write(reply_, options, call);
    } else {
      const int64_t offset = call->sent;
      call->sent = (offset + wire::kChunkBytes) % content_->size();
      call->state = Call::kWriting;
      call->stream.Write(Piece(offset, wire::kChunkBytes, call->sent == 0), call);
    }
  }

  BufferPtr content_;
  grpc::ByteBuffer reply_;
  int port_ = 0;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace tensorops::bench
