#include "tests/fuzz/edit.hpp"

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "store/file.hpp"
#include "store/hdf5.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using store::Handle;

struct EditedFile : store::OpenFile {
  explicit EditedFile(const fs::path& path) : OpenFile(path, false) {
    id = own(H5Fopen(path.c_str(), H5F_ACC_RDWR, access));
  }
};

template <class Info>
herr_t add_name(hid_t /*owner*/, const char* name, const Info* /*info*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

double changed(double number, const Edit& edit) {
  constexpr std::array extremes{-1.0, 0.5, 255.0, 65536.0, 0x1p31, 0x1p32, 0x1p53, 1e300};
  switch (edit.change % 4) {
    case 0: return edit.value;
    case 1: return number + static_cast<std::int8_t>(edit.value);
    case 2: return std::ldexp(number, edit.value % 40);
    default: return extremes.at(edit.value % extremes.size());
  }
}

void list_values(Json& json, std::vector<Json*>& values) {
  values.push_back(&json);
  if (!json.is_structured()) return;
  for (Json& member : json) list_values(member, values);
}

void change_value(Json& record, const Edit& edit) {
  std::vector<Json*> values;
  list_values(record, values);
  Json& value = *values[edit.place % values.size()];
  if (edit.change >= 224) {
    value = Json(*values[edit.value % values.size()]);
  } else if (value.is_number()) {
    const double number = changed(value.get<double>(), edit);
    const bool is_whole = std::abs(number) < 0x1p62 && number == std::floor(number);
    value = is_whole ? Json(static_cast<std::int64_t>(number)) : Json(number);
  } else if (value.is_boolean()) {
    value = !value.get<bool>();
  } else if (!value.is_structured() || value.empty()) {
    value = edit.change % 2 == 0 ? std::to_string(edit.value) : "";
  } else if (value.is_array() && edit.change % 2 == 0) {
    value.push_back(Json(value.back()));
  } else {
    value.erase(std::next(value.begin(), edit.value % std::ssize(value)));
  }
}

void change_table(const fs::path& path, const std::string& name, const Edit& edit) {
  const EditedFile file(path);
  const Handle table = file.own(H5Dopen2(file.id, name.c_str(), H5P_DEFAULT));
  const Handle space = file.own(H5Dget_space(table));
  std::array<hsize_t, 2> size{1, 1};
  file.check(H5Sget_simple_extent_dims(space, size.data(), nullptr));
  if (edit.change >= 224 || size[0] == 0) {
    size[0] = edit.change % 2 == 0 ? edit.value : size[0] + 1;
    file.check(H5Dset_extent(table, size.data()));
    return;
  }
  const std::array<hsize_t, 2> cell{edit.place / size[1] % size[0], edit.place % size[1]};
  file.check(H5Sselect_elements(space, H5S_SELECT_SET, 1, cell.data()));
  const Handle one = file.own(H5Screate(H5S_SCALAR));
  double number = 0;
  file.check(H5Dread(table, H5T_NATIVE_DOUBLE, one, space, H5P_DEFAULT, &number));
  number = edit.change >= 216 ? std::nan("") : changed(number, edit);
  file.check(H5Dwrite(table, H5T_NATIVE_DOUBLE, one, space, H5P_DEFAULT, &number));
}

}  // namespace

void edit_record(const fs::path& path, const std::string& name,
                 const std::function<void(Json&)>& change) {
  const EditedFile file(path);
  Json record = Json::parse(file.text(name));
  change(record);
  const std::string text = record.dump(-1, ' ', true);
  const Handle type = file.own(H5Tcopy(H5T_C_S1));
  file.check(H5Tset_size(type, text.size()));
  file.check(H5Tset_strpad(type, H5T_STR_NULLPAD));
  file.check(H5Adelete(file.id, name.c_str()));
  const Handle attribute = file.own(H5Acreate2(
      file.id, name.c_str(), type, file.own(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
  file.check(H5Awrite(attribute, type, text.data()));
}

bool make_edit(const Edit& edit, const fs::path& path) {
  std::vector<std::string> records, tables;
  {
    const EditedFile file(path);
    file.check(H5Aiterate2(file.id, H5_INDEX_NAME, H5_ITER_INC, nullptr, add_name, &records));
    file.check(H5Literate(file.id, H5_INDEX_NAME, H5_ITER_INC, nullptr, add_name, &tables));
    std::erase_if(records, [&](const std::string& name) {
      return refusal([&] { std::ignore = store::Reader(path).record(name); }) != "(accepted)";
    });
  }
  const std::size_t part = edit.part % (records.size() + tables.size() + 1);
  if (part < records.size()) {
    edit_record(path, records[part], [&](Json& record) { change_value(record, edit); });
  } else if (part - records.size() < tables.size()) {
    change_table(path, tables[part - records.size()], edit);
  }
  return part < records.size() + tables.size();
}

void damage(const Edit& edit, const fs::path& path) {
  flip_bit(path, edit.place % fs::file_size(path));
}

}  // namespace tessera::test
