#include "client/cli/backup/manifest.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "client/files/npy.h"
#include "core/base/status.h"
#include "proto/wire/listing.h"
#include "proto/wire/tensors.h"

namespace tensorops::cli {
namespace {

using Json = nlohmann::json;

constexpr int kBackupFormat = 2;

void AppendQuoted(std::string* text, const std::string& value) { text->append(QuoteJson(value)); }

// Apart from its location, an entry is a StoredTensor in protobuf's JSON form, as in format 1.
void AppendEntry(std::string* text, const ManifestEntry& entry) {
  const auto& [tensor, location] = entry;
  const auto append_size = [](std::string* out, int64_t size) {
    absl::StrAppend(out, "\"", size, "\"");
  };
  absl::StrAppend(text, "\n{\"name\":", QuoteJson(tensor.name), R"(,"dtype":")",
                  v1::Dtype_Name(wire::EncodeDtype(tensor.type.dtype)), R"(","shape":[)",
                  absl::StrJoin(tensor.type.shape, ",", append_size), R"(],"version":")",
                  tensor.version, "\"", tensor.ephemeral ? R"(,"ephemeral":true)" : "");
  if (!tensor.attributes.empty()) {
    const auto member = absl::PairFormatter(AppendQuoted, ":", AppendQuoted);
    absl::StrAppend(text, R"(,"attributes":{)", absl::StrJoin(tensor.attributes, ",", member), "}");
  }
  absl::StrAppend(text, R"(,"file":)", QuoteJson(location.file), R"(,"offset":)", location.offset,
                  R"(,"size":)", location.size, "}");
}

template <typename Integer>
absl::StatusOr<Integer> QuotedInteger(const std::string& text) {
  if (Integer value = 0; absl::SimpleAtoi(text, &value)) return value;
  return InvalidArgument(Quoted(text), " is not a 64-bit integer");
}

absl::StatusOr<ManifestEntry> ParseEntry(const Json& json, size_t number) {
  v1::StoredTensor listed;
  listed.set_name(json.at("name").get<std::string>());
  const auto dtype_name = json.at("dtype").get<std::string>();
  v1::Dtype dtype{};
  if (!v1::Dtype_Parse(dtype_name, &dtype)) {
    return InvalidArgument("this version has no dtype ", Quoted(dtype_name));
  }
  listed.set_dtype(dtype);
  for (const Json& size : json.value("shape", Json::array())) {
    ASSIGN_OR_RETURN(*listed.mutable_shape()->Add(),
                     QuotedInteger<int64_t>(size.get<std::string>()));
  }
  listed.set_ephemeral(json.value("ephemeral", false));
  const Json attributes = json.value("attributes", Json::object());
  for (const auto& attribute : attributes.items()) {
    (*listed.mutable_attributes())[attribute.key()] = attribute.value().get<std::string>();
  }
  ManifestEntry entry;
  ASSIGN_OR_RETURN(entry.tensor, wire::DecodeListing(listed));
  ASSIGN_OR_RETURN(entry.tensor.version, QuotedInteger<Version>(json.value("version", "0")));

  const TensorType& type = entry.tensor.type;
  Location& location = entry.location;
  if (json.contains("file")) {
    location = {json.at("file").get<std::string>(), json.at("offset").get<int64_t>(),
                json.at("size").get<int64_t>()};
  } else {
    // Format 1 has a .npy file for each tensor.
    location = {NpyFileName(number), std::ssize(files::NpyHeader(type)), *ByteSize(type)};
  }
  if (location.offset < 0 || location.size < 0 || location.size > INT64_MAX - location.offset) {
    return InvalidArgument("the offset or size of ", Quoted(entry.tensor.name), " is out of range");
  }
  return entry;
}

// The JSON library throws if a member is missing or has another type.
absl::StatusOr<Manifest> ParseManifestOrThrow(const std::string& text) {
  Manifest manifest;
  absl::Status entries_status;
  // Each entry is converted and dropped as soon as it is read, since a tree of them all is large.
  const auto take_entry = [&](int depth, Json::parse_event_t event, const Json& json) {
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    absl::StatusOr<ManifestEntry> entry = ParseEntry(json, manifest.entries.size());
    entries_status.Update(entry.status());
    if (entry.ok()) manifest.entries.push_back(*std::move(entry));
    return false;
  };
  const Json json = Json::parse(text, take_entry);
  if (const int format = json.value("format", 1); format > kBackupFormat) {
    return InvalidArgument("it has format ", format, ", which needs a newer tensorops");
  }
  RETURN_IF_ERROR(entries_status);
  if (const auto since = json.find("since"); since != json.end()) {
    manifest.since = {since->at("folder").get<std::string>(),
                      since->at("identity").get<std::string>()};
    for (const Json& name : json.at("removed")) manifest.removed.push_back(name.get<std::string>());
    return manifest;
  }
  for (const auto& [tensor, location] : manifest.entries) {
    if (location.size == *ByteSize(tensor.type)) continue;
    return InvalidArgument("the size of ", Quoted(tensor.name), " is not that of its shape");
  }
  return manifest;
}

}  // namespace

std::string NpyFileName(size_t entry) { return absl::StrCat(entry, ".npy"); }

std::string FormatManifest(const Manifest& manifest) {
  std::string text = absl::StrCat(R"({"format":)", kBackupFormat, ",\n");
  if (manifest.since) {
    absl::StrAppend(&text, R"("since":{"folder":)", QuoteJson(manifest.since->folder),
                    R"(,"identity":)", QuoteJson(manifest.since->identity), "},\n\"removed\":[",
                    absl::StrJoin(manifest.removed, ",", AppendQuoted), "],\n");
  }
  absl::StrAppend(&text, R"("tensors":[)", absl::StrJoin(manifest.entries, ",", AppendEntry),
                  "\n]}\n");
  return text;
}

absl::StatusOr<Manifest> ParseManifest(const std::string& text) {
  try {
    return ParseManifestOrThrow(text);
  } catch (const Json::exception& error) {
    return InvalidArgument("it is not a backup's manifest: ", error.what());
  }
}

}  // namespace tensorops::cli
