#include "client/python/native/messages.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "proto/schema/schema.h"
#include "proto/wire/program.h"

namespace tensorops::python {
namespace {

namespace py = pybind11;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

[[noreturn]] void Refuse(const FieldDescriptor& field, const char* needed, py::handle value) {
  PyErr_Clear();
  throw py::type_error(absl::StrCat(field.name(), " needs ", needed, ", not ",
                                    std::string(py::repr(value)).substr(0, 80)));
}

template <typename T>
T Integer(const FieldDescriptor& field, py::handle value) {
  const auto index = py::reinterpret_steal<py::object>(PyNumber_Index(value.ptr()));
  if (!index) Refuse(field, "an integer", value);
  const T number = std::is_signed_v<T> ? static_cast<T>(PyLong_AsLongLong(index.ptr()))
                                       : static_cast<T>(PyLong_AsUnsignedLongLong(index.ptr()));
  if (PyErr_Occurred() == nullptr) return number;
  PyErr_Clear();
  throw py::value_error(absl::StrCat(field.name(), " is ", std::string(py::repr(value)),
                                     ", which does not fit ", field.type_name()));
}

std::string Text(const FieldDescriptor& field, py::handle value) {
  if (!py::isinstance<py::str>(value)) Refuse(field, "a string", value);
  return py::reinterpret_borrow<py::str>(value);
}

// Sets the field or, if it is repeated, adds to it.
void PutValue(const FieldDescriptor& field, py::handle value, Message& message) {
  const Reflection& reflection = *message.GetReflection();
  const bool add = field.is_repeated();
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING:
      return add ? reflection.AddString(&message, &field, Text(field, value))
                 : reflection.SetString(&message, &field, Text(field, value));
    case FieldDescriptor::CPPTYPE_INT64:
      return add ? reflection.AddInt64(&message, &field, Integer<int64_t>(field, value))
                 : reflection.SetInt64(&message, &field, Integer<int64_t>(field, value));
    case FieldDescriptor::CPPTYPE_UINT64:
      return reflection.SetUInt64(&message, &field, Integer<uint64_t>(field, value));
    case FieldDescriptor::CPPTYPE_BOOL:
      if (PyNumber_Check(value.ptr()) == 0) Refuse(field, "True or False", value);
      return reflection.SetBool(&message, &field,
                                py::bool_(py::reinterpret_borrow<py::object>(value)));
    case FieldDescriptor::CPPTYPE_DOUBLE: {
      const double number = PyFloat_AsDouble(value.ptr());
      if (PyErr_Occurred() != nullptr) Refuse(field, "a number", value);
      return reflection.SetDouble(&message, &field, number);
    }
    case FieldDescriptor::CPPTYPE_ENUM: {
      const absl::StatusOr<int> number = schema::EnumNumber(field, Text(field, value));
      if (!number.ok()) throw py::value_error(std::string(number.status().message()));
      return reflection.SetEnumValue(&message, &field, *number);
    }
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return FillMessage(value, add ? *reflection.AddMessage(&message, &field)
                                    : *reflection.MutableMessage(&message, &field));
    default:
      Refuse(field, "a type that Python cannot set", value);
  }
}

void PutField(const FieldDescriptor& field, py::handle value, Message& message) {
  if (value.is_none()) return;
  if (const auto* choice = field.real_containing_oneof();
      choice != nullptr && message.GetReflection()->HasOneof(message, choice)) {
    throw py::type_error(absl::StrCat("only one ", choice->name(), " may be given"));
  }
  // A lone value stands for a list of one.
  const bool lone = py::isinstance<py::str>(value) || !py::isinstance<py::iterable>(value);
  if (!field.is_repeated() || lone) return PutValue(field, value, message);
  for (const py::handle item :
       field.is_map() ? value.attr("items")() : py::reinterpret_borrow<py::object>(value)) {
    PutValue(field, item, message);
  }
}

py::object GetValue(const Message& message, const FieldDescriptor& field, int index) {
  const Reflection& reflection = *message.GetReflection();
  const bool listed = field.is_repeated();
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_STRING:
      return py::str(reflection.GetString(message, &field));
    case FieldDescriptor::CPPTYPE_INT32:
      return py::int_(reflection.GetInt32(message, &field));
    case FieldDescriptor::CPPTYPE_INT64:
      return py::int_(listed ? reflection.GetRepeatedInt64(message, &field, index)
                             : reflection.GetInt64(message, &field));
    case FieldDescriptor::CPPTYPE_UINT64:
      return py::int_(reflection.GetUInt64(message, &field));
    case FieldDescriptor::CPPTYPE_BOOL:
      return py::bool_(reflection.GetBool(message, &field));
    case FieldDescriptor::CPPTYPE_ENUM: {
      const size_t number = reflection.GetEnumValue(message, &field);
      const std::vector<std::string> names = schema::ShortNames(*field.enum_type());
      if (number == 0 || number > names.size()) return py::none();
      return py::str(names[number - 1]);
    }
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return FromMessage(listed ? reflection.GetRepeatedMessage(message, &field, index)
                                : reflection.GetMessage(message, &field));
    default:
      throw py::type_error(absl::StrCat("Python cannot read ", field.full_name()));
  }
}

}  // namespace

void FillMessage(py::handle fields, Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (py::isinstance<py::dict>(fields)) {
    for (const auto& [key, value] : py::reinterpret_borrow<py::dict>(fields)) {
      const std::string name = py::str(key);
      const FieldDescriptor* field = type.FindFieldByName(name);
      if (field == nullptr) {
        throw py::type_error(absl::StrCat(type.name(), " has no field ", Quoted(name)));
      }
      PutField(*field, value, message);
    }
    return;
  }
  // Such as (low, high) for a Uniform.
  if (!py::isinstance<py::sequence>(fields) ||
      std::cmp_not_equal(py::len(fields), type.field_count())) {
    throw py::type_error(
        absl::StrCat(type.name(), " needs a dict, or ", type.field_count(), " values"));
  }
  int index = 0;
  for (const py::handle value : fields) PutField(*type.field(index++), value, message);
}

py::object FromMessage(const Message& message) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (&type == google::protobuf::Duration::descriptor()) {
    const auto& duration = static_cast<const google::protobuf::Duration&>(message);
    return py::float_(absl::ToDoubleSeconds(wire::DecodeDuration(duration)));
  }
  const Reflection& reflection = *message.GetReflection();
  py::object fields = py::dict();
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    py::object value = py::none();
    if (field.is_map()) {
      value = py::dict();
      for (int j = 0; j < reflection.FieldSize(message, &field); ++j) {
        const py::object entry = GetValue(message, field, j);
        value[entry["key"]] = entry["value"];
      }
    } else if (field.is_repeated()) {
      py::list items;
      for (int j = 0; j < reflection.FieldSize(message, &field); ++j) {
        items.append(GetValue(message, field, j));
      }
      value = items;
    } else if (!field.has_presence() || reflection.HasField(message, &field)) {
      value = GetValue(message, field, 0);
    }
    fields[py::str(std::string(field.name()))] = value;
  }
  return fields;
}

}  // namespace tensorops::python
