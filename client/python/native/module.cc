// tensorops._native: the C++ client's calls, with requests as dictionaries and inputs as arrays.

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <utility>

#include "client/cpp/client.h"
#include "client/cpp/fork.h"
#include "client/cpp/local.h"
#include "client/python/native/arrays.h"
#include "client/python/native/messages.h"
#include "client/shards/table.h"
#include "core/base/status.h"
#include "core/base/token_file.h"
#include "proto/schema/schema.h"
#include "proto/transport/process.h"
#include "proto/wire/errors.h"

namespace tensorops::python {
namespace {

namespace py = pybind11;
using client::CallOptions;
using client::Client;

void Check(const absl::Status& status) {
  if (status.ok()) return;
  const Failure failure = FailureOf(WithDefaultOutcome(WriteOutcome::kNotApplied, status));
  const py::object error =
      py::module_::import("tensorops.errors")
          .attr("from_status")(
              absl::StatusCodeToString(status.code()), py::bytes(std::string(status.message())),
              wire::CauseName(failure.cause), wire::OutcomeName(failure.outcome),
              wire::ToError(status).reason() == v1::REASON_RETRY_LATER, failure.request_id);
  PyErr_SetObject(py::type::handle_of(error).ptr(), error.ptr());
  throw py::error_already_set();
}

void CheckNotForked() { Check(client::CheckNotForked()); }

template <typename T>
T ValueOf(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

// At exit, Python ends a daemon thread that asks for the GIL by unwinding its stack, which would
// destroy Python objects without it. Such a thread stops here instead.
void TakeGil(PyThreadState* thread) {
  struct Stop {
    bool unwinding = true;
    ~Stop() {
      while (unwinding) pause();  // NOLINT(bugprone-infinite-loop)
    }
  } stop;
  PyEval_RestoreThread(thread);
  stop.unwinding = false;
}

// Leaves an exception set, after Ctrl-C or the cancellation of an asyncio task.
bool Interrupted() {
  if (PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0) return true;
  try {
    py::module_::import("tensorops._aio").attr("raise_if_cancelled")();
    return false;
  } catch (py::error_already_set& error) {
    error.restore();
    return true;
  }
}

// Runs call(options) without the GIL.
template <typename Call>
auto Blocking(py::handle timeout, Call call) {
  CallOptions options;
  if (!timeout.is_none())
    options.timeout =
        absl::Seconds(py::float_(py::reinterpret_borrow<py::object>(timeout)).cast<double>());
  PyThreadState* const thread = PyThreadState_Get();
  options.interrupt = [thread] {
    TakeGil(thread);
    const bool interrupted = Interrupted();
    PyEval_SaveThread();
    return interrupted ? absl::CancelledError("interrupted") : absl::OkStatus();
  };
  decltype(call(options)) result;
  PyEval_SaveThread();
  try {
    result = call(options);
  } catch (const std::bad_alloc&) {
    result = WithOutcome(WriteOutcome::kUnknown, OutOfMemory("this process is out of memory"));
  } catch (const std::exception& error) {
    result = WithOutcome(WriteOutcome::kUnknown, absl::InternalError(error.what()));
  }
  TakeGil(thread);
  ReleaseArrays();
  if (PyErr_Occurred() != nullptr) throw py::error_already_set();
  return result;
}

client::Request ToRequest(py::handle message, const py::dict& inputs) {
  client::Request request;
  FillMessage(message, request.message);
  request.inputs.reserve(inputs.size());
  for (const auto& [name, array] : inputs) {
    request.inputs.push_back({std::string(py::str(name)), BorrowArray(array)});
  }
  return request;
}

// A null `server` runs the request in this process.
py::tuple Execute(Client* server, py::handle message, const py::dict& inputs, py::handle timeout) {
  if (server != nullptr) CheckNotForked();
  client::Request request = ToRequest(message, inputs);
  const client::Reply reply = ValueOf(Blocking(timeout, [&](const CallOptions& options) {
    client::Request sent = std::move(request);
    return server == nullptr ? client::ExecuteLocally(sent, options)
                             : server->Execute(std::move(sent), options);
  }));
  py::list outputs;
  for (const NamedTensor& output : reply.outputs) outputs.append(ToArray(output.tensor));
  py::dict versions;
  for (const auto& [name, version] : reply.versions) versions[py::str(name)] = version;
  py::list first_rows;
  for (const int64_t row : reply.first_rows) first_rows.append(row);
  return py::make_tuple(outputs, versions, first_rows, reply.replayed);
}

py::object Infer(Client& server, py::handle message, const py::dict& inputs, py::handle timeout) {
  CheckNotForked();
  client::Request request = ToRequest(message, inputs);
  return FromMessage(ValueOf(Blocking(timeout, [&](const CallOptions& options) {
    return server.Infer(std::move(request), options);
  })));
}

std::unique_ptr<Client> Connect(const py::dict& settings) {
  CheckNotForked();
  const auto text = [&](const char* key) { return settings[key].cast<std::string>(); };
  const auto time = [&](const char* key) { return absl::Seconds(settings[key].cast<double>()); };
  return ValueOf(
      client::Connect({.address = text("address"),
                       .token = text("token"),
                       .allow_clear_text_token = settings["allow_clear_text_token"].cast<bool>(),
                       .tls = settings["tls"].cast<bool>(),
                       .tls_ca = text("tls_ca"),
                       .tls_cert = text("tls_cert"),
                       .tls_key = text("tls_key"),
                       .tls_server_name = text("tls_server_name"),
                       .connect_time = time("connect_time"),
                       .retry_time = time("retry_time")}));
}

py::list List(Client& server, const std::string& prefix, py::handle timeout) {
  CheckNotForked();
  const auto list = [&](const CallOptions& options) { return server.List(prefix, options); };
  py::list tensors;
  for (const auto& tensor : ValueOf(Blocking(timeout, list))) tensors.append(FromMessage(tensor));
  return tensors;
}

py::object Describe(Client& server, const std::string& name, py::handle timeout) {
  CheckNotForked();
  const auto describe = [&](const CallOptions& options) { return server.Describe(name, options); };
  return FromMessage(ValueOf(Blocking(timeout, describe)));
}

void Delete(Client& server, py::handle message, py::handle timeout) {
  CheckNotForked();
  v1::DeleteTensorRequest request;
  FillMessage(message, request);
  Check(Blocking(timeout, [&](const CallOptions& call) { return server.Delete(request, call); }));
}

void ChangeCatalog(Client& server, py::handle message, py::handle timeout) {
  CheckNotForked();
  v1::ChangeCatalogRequest request;
  FillMessage(message, request);
  const auto change = [&](const CallOptions& call) { return server.ChangeCatalog(request, call); };
  Check(Blocking(timeout, change));
}

py::object ListSnapshots(Client& server, py::handle timeout) {
  CheckNotForked();
  const auto list = [&](const CallOptions& options) { return server.ListSnapshots(options); };
  return FromMessage(ValueOf(Blocking(timeout, list)));
}

py::object Info(Client& server, py::handle timeout) {
  CheckNotForked();
  const auto info = [&](const CallOptions& options) { return server.Info(options); };
  return FromMessage(ValueOf(Blocking(timeout, info)));
}

py::list RowsByShard(int64_t rows, int count) {
  py::list sizes;
  for (int shard = 0; shard < count; ++shard)
    sizes.append(shards::RowsOf({rows}, shard, count).size());
  return sizes;
}

py::list DtypeNames() {
  py::list names;
  for (const DtypeInfo& info : kDtypes) names.append(std::string(info.name));
  return names;
}

std::string RoleName(v1::Role role) {
  return role == v1::ROLE_UNSPECIFIED ? "" : schema::ShortNames(*v1::Role_descriptor())[role - 1];
}

// The arguments of tensorops._schema.Field.
py::tuple DescribeField(const schema::FieldSchema& field) {
  std::string type(field.descriptor->type_name());
  py::list choices;
  if (const auto* enumeration = field.descriptor->enum_type()) {
    type = enumeration->name();
    for (const std::string& name : schema::ShortNames(*enumeration)) choices.append(name);
  } else if (const auto* message = field.descriptor->message_type()) {
    type = message->name();
  }
  return py::make_tuple(field.name, type, RoleName(field.use.role()),
                        field.descriptor->is_repeated(), choices, field.use.last_dim_of(),
                        field.use.all_dims_of(), field.use.gives_results(), field.help);
}

py::list Operations() {
  py::list operations;
  for (const schema::OperationSchema& operation : schema::Operations()) {
    py::list fields;
    for (const schema::FieldSchema& field : operation.fields) fields.append(DescribeField(field));
    py::list results;
    for (const v1::Role role : operation.results) results.append(RoleName(role));
    operations.append(py::make_tuple(operation.name, operation.help, fields, results));
  }
  return operations;
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  wire::SkipLockOrderChecks();
  DefineMemory(module);
  module.attr("VERSION") = TENSOROPS_VERSION;
  module.attr("DEFAULT_ADDRESS") = wire::kDefaultAddress;
  py::class_<Client>(module, "Connection")
      .def(py::init(&Connect))
      .def("execute", &Execute)
      .def("infer", &Infer)
      .def("tensors", &List)
      .def("describe", &Describe)
      .def("delete", &Delete)
      .def("change_catalog", &ChangeCatalog)
      .def("snapshots", &ListSnapshots)
      .def("info", &Info);
  module.def("execute_locally", [](py::handle message, const py::dict& inputs, py::handle timeout) {
    return Execute(nullptr, message, inputs, timeout);
  });
  module.def("choose_token", [](const py::object& given, const std::string& file) {
    const auto token = given.is_none() ? std::nullopt : std::optional(given.cast<std::string>());
    return ValueOf(ChooseToken(token, file));
  });
  module.def("rows_by_shard", &RowsByShard);
  module.def("dtype_names", &DtypeNames);
  module.def("operations", &Operations);
  module.def("notice_other_grpc_users", &client::NoticeOtherGrpcUsers);
}

}  // namespace tensorops::python
