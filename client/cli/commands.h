// The commands. Each prints its result on standard output.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/cli/arguments.h"
#include "proto/schema/schema.h"
#include "tensorops/v1/service.pb.h"

namespace tensorops::cli {

absl::Status Run(const GlobalArguments& global, const RequestFile& file,
                 const ExecuteArguments& execute);
absl::Status RunOperation(const GlobalArguments& global, const schema::OperationSchema& operation,
                          const OperationArguments& arguments, const ExecuteArguments& execute);

absl::Status Upload(const GlobalArguments& global, const UploadArguments& arguments);
absl::Status Download(const GlobalArguments& global, const Strings& names, const Strings& files);
absl::Status Backup(const GlobalArguments& global, const BackupArguments& arguments);
absl::Status Restore(const GlobalArguments& global, const RestoreArguments& arguments);

absl::Status ShowOrChangeAttributes(const GlobalArguments& global,
                                    const AttributeArguments& arguments,
                                    const ExecuteArguments& execute);
absl::Status ChangeCatalog(const GlobalArguments& global, v1::ChangeCatalogRequest request,
                           const ExecuteArguments& execute);
// `names` are pairs of an old name and a new one.
absl::Status Move(const GlobalArguments& global, const Strings& names,
                  const ExecuteArguments& execute);
absl::Status ListSnapshots(const GlobalArguments& global);

absl::Status List(const GlobalArguments& global, const std::string& prefix);
absl::Status Remove(const GlobalArguments& global, const Strings& names,
                    const ExecuteArguments& execute);
absl::Status Info(const GlobalArguments& global);
absl::Status Health(const GlobalArguments& global);

// The status tells whether the load test ran, and `failed_check` what it found wrong, if anything.
absl::Status Bench(const GlobalArguments& global, const BenchArguments& arguments,
                   std::string& failed_check);

}  // namespace tensorops::cli
