// Prints what a request gives back.
#pragma once

#include "client/cpp/reply.h"
#include "client/files/file_sink.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::cli {

void PrintInferred(const v1::InferResponse& response, bool json);

// `sink` is null unless the outputs went to files.
void PrintJsonReply(const client::Reply& reply, const files::FileSink* sink);
void PrintReply(const client::Reply& reply);

}  // namespace tensorops::cli
