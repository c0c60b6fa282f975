// Structs to and from JSON. A struct lists its keys once, in `void fields(Archive&)`, and that list
// serves for writing and for reading. The JSON library is slow to compile, so it stays behind these
// two classes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tessera {

// It keeps keys in the order in which they were written, and digests depend on that.
using Json = nlohmann::ordered_json;

// A JSON value that never changes. Reading one that does not fit its struct throws what
// store::check_intact reports as a damaged file.
class Document {
 public:
  Document() = default;
  explicit Document(Json json);
  static Document parse(const std::string& text);

  template <class T>
  static Document of(const T& value);
  template <class T>
  void read(T& value) const;
  template <class T>
  [[nodiscard]] T as() const {
    T value{};
    read(value);
    return value;
  }

  [[nodiscard]] bool is_null() const;
  // Returns this object with the keys of another, which replace its own.
  [[nodiscard]] Document with(const Document& more) const;
  // Bytes that are not UTF-8 are replaced.
  [[nodiscard]] std::string dump(int indent = -1) const;
  [[nodiscard]] const Json& json() const;

 private:
  friend class Archive;
  static Document write(const std::function<void(class Archive&)>& fill);

  std::shared_ptr<const Json> json_;
};

// One place in a document that is being written or read.
class Archive {
 public:
  [[nodiscard]] bool reads() const { return target_ == nullptr; }
  [[nodiscard]] bool has(const std::string& key) const;
  [[nodiscard]] bool reads_text() const;

  // The key is always there. An empty std::optional is null.
  template <class T>
  Archive& operator()(const std::string& key, T& member) {
    at(key).value(member);
    return *this;
  }
  // The key is left out where the member is empty, false or zero.
  template <class T>
  Archive& optional(const std::string& key, T& member) {
    return (reads() ? has(key) : !is_empty(member)) ? (*this)(key, member) : *this;
  }
  // The key is written for other programs, and not read back.
  template <class T>
  Archive& derived(const std::string& key, T computed) {
    return reads() ? *this : (*this)(key, computed);
  }
  // An enumerator goes by its place among `words`.
  template <class Enum>
  Archive& word(const std::string& key, Enum& member, std::span<const char* const> words) {
    const std::size_t place = at(key).place_among(words, static_cast<std::size_t>(member));
    if (reads()) member = static_cast<Enum>(place);
    return *this;
  }

  template <class Enum>
  Archive& word(const std::string& key, std::optional<Enum>& member,
                std::span<const char* const> words) {
    if (const Archive own = at(key); reads() && !own.is_null()) member.emplace();
    return member ? word(key, *member, words) : *this;
  }

  // The archive of a nested value. It lasts until the next key is added to this one.
  Archive at(const std::string& key);

  // This value is an array of these members.
  template <class... T>
  void tuple(T&... members) {
    std::size_t place = 0;
    (element(place++).value(members), ...);
  }

  // This value is an array, and `visit(archive, item)` lists each item's fields.
  template <class T, class Visit>
  void elements(std::vector<T>& items, const Visit& visit) {
    if (const std::size_t count = begin_array(); reads()) items.resize(count);
    for (std::size_t place = 0; place < items.size(); ++place) {
      Archive own = element(place);
      visit(own, items[place]);
    }
  }

  void value(bool& member);
  void value(std::int64_t& member);
  void value(std::uint64_t& member);
  void value(int& member);
  void value(unsigned& member);
  void value(double& member);
  void value(std::string& member);
  void value(Document& member);
  void value(std::vector<bool>& member);
  template <class T>
  void value(std::vector<T>& member) {
    elements(member, [](Archive& own, T& item) { own.value(item); });
  }
  template <class T, std::size_t N>
  void value(std::array<T, N>& member) {
    for (std::size_t place = 0; place < N; ++place) element(place).value(member[place]);
  }
  template <class T>
  void value(std::optional<T>& member) {
    if (reads()) member = is_null() ? std::nullopt : std::optional<T>(T{});
    if (member) value(*member);
  }
  template <class T>
  void value(std::map<std::string, T>& member) {
    for (const std::string& key : begin_object()) member[key];
    for (auto& [key, item] : member) at(key).value(item);
  }
  // This is an object too, whose keys keep their order.
  template <class T>
  void value(std::vector<std::pair<std::string, T>>& member) {
    for (const std::string& key : begin_object()) member.emplace_back(key, T{});
    for (auto& [key, item] : member) at(key).value(item);
  }
  template <class T>
    requires requires(T member, Archive archive) { member.fields(archive); }
  void value(T& member) {
    member.fields(*this);
  }

 private:
  friend class Document;
  Archive(const Json* source, Json* target) : source_(source), target_(target) {}

  template <class T>
  static bool is_empty(const T& member) {
    if constexpr (requires { member.empty(); }) {
      return member.empty();
    } else if constexpr (requires { member.is_null(); }) {
      return member.is_null();
    } else {
      return !member;
    }
  }

  template <class T>
  void scalar(T& member);
  [[nodiscard]] bool is_null() const;
  Archive element(std::size_t place);
  // In reading, these return the array's size and the object's keys.
  std::size_t begin_array();
  std::vector<std::string> begin_object();
  std::size_t place_among(std::span<const char* const> words, std::size_t place);

  const Json* source_;
  Json* target_;
};

// Writing changes nothing, though it shares its code with reading.
template <class T>
Document Document::of(const T& value) {
  return write([&](Archive& archive) { archive.value(const_cast<T&>(value)); });
}

template <class T>
void Document::read(T& value) const {
  Archive(&json(), nullptr).value(value);
}

}  // namespace tessera
