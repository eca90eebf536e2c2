#include "client/cli/operand.h"

#include <unistd.h>

#include <utility>

#include "client/cli/literal.h"
#include "client/files/tensor_file.h"

namespace tensorops::cli {

absl::StatusOr<client::Input> ReadOperand(const std::string& text, std::optional<Dtype> dtype) {
  if (!LooksLikeLiteral(text)) return files::OpenTensor(text);
  absl::StatusOr<Tensor> tensor = ParseLiteral(text, dtype);
  if (tensor.ok()) return client::Input{.tensor = *std::move(tensor)};
  // A file's name, such as "2024,final.npy", may look like a literal.
  if (access(text.c_str(), F_OK) == 0) return files::OpenTensor(text);
  return tensor.status();
}

}  // namespace tensorops::cli
