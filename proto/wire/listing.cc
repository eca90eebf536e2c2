#include "proto/wire/listing.h"

#include <algorithm>

#include "core/base/status.h"
#include "proto/wire/protocol.h"
#include "proto/wire/tensors.h"

namespace tensorops::wire {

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
  if (std::ssize(page) > size) {
    page.resize(size);
    response.set_next_page_token(page.back().name);
  }
  for (const Listing& listed : page) {
    v1::StoredTensor& tensor = *response.add_tensors();
    tensor.set_name(listed.name);
    EncodeType(listed.type, tensor);
    tensor.set_version(listed.version);
    tensor.set_ephemeral(listed.ephemeral);
  }
  return response;
}

}  // namespace tensorops::wire
