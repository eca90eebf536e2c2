#include "proto/wire/listing.h"

#include <algorithm>

#include "core/base/status.h"
#include "proto/wire/attributes.h"
#include "proto/wire/messages.h"
#include "proto/wire/protocol.h"
#include "proto/wire/tensors.h"

namespace tensorops::wire {

void EncodeListing(const Listing& listed, v1::StoredTensor& message) {
  message.set_name(listed.name);
  EncodeType(listed.type, message);
  message.set_version(listed.version);
  message.set_ephemeral(listed.ephemeral);
  EncodeAttributes(listed.attributes, *message.mutable_attributes());
}

absl::StatusOr<Listing> DecodeListing(const v1::StoredTensor& message) {
  RETURN_IF_ERROR(RefuseUnknownFields(message));
  RETURN_IF_ERROR(CheckStoredName("name", message.name()));
  v1::Tensor typed;
  typed.set_name(message.name());
  typed.set_dtype(message.dtype());
  *typed.mutable_shape() = message.shape();
  ASSIGN_OR_RETURN(TensorType type, DecodeType(typed));
  ASSIGN_OR_RETURN(Attributes attributes, DecodeAttributes(message.attributes()));
  return Listing{message.name(), std::move(type), message.version(), message.ephemeral(),
                 std::move(attributes)};
}

// A page token is the last name of the page before.
absl::StatusOr<v1::ListTensorsResponse> ListPage(const v1::ListTensorsRequest& request,
                                                 Lister list) {
  if (request.page_size() < 0) {
    return InvalidArgument("page_size is ", request.page_size(), ", but must not be negative");
  }
  if (!request.page_token().empty() && !IsStored(request.page_token())) {
    return InvalidArgument("page_token is not the next_page_token of an earlier page");
  }
  const int size =
      request.page_size() == 0 ? kMaxPageSize : std::min(request.page_size(), kMaxPageSize);
  ASSIGN_OR_RETURN(std::vector<Listing> page,
                   list(StoredName(request.prefix()), request.page_token(), size + 1));
  v1::ListTensorsResponse response;
  int64_t bytes = 0;
  for (const Listing& listed : page) {
    if (response.tensors_size() == size || bytes > kMaxPageAttributeBytes) {
      response.set_next_page_token(response.tensors().rbegin()->name());
      break;
    }
    EncodeListing(listed, *response.add_tensors());
    if (!listed.attributes.empty())
      bytes += static_cast<int64_t>(response.tensors().rbegin()->ByteSizeLong());
  }
  return response;
}

}  // namespace tensorops::wire
