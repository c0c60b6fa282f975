#include "core/document.hpp"

#include <algorithm>

#include "core/json.hpp"

namespace tessera {

Document::Document(Json json) : json_(std::make_shared<const Json>(std::move(json))) {}

Document Document::parse(const std::string& text) { return Document(Json::parse(text)); }

Document Document::write(const std::function<void(Archive&)>& fill) {
  Json json;
  Archive archive(nullptr, &json);
  fill(archive);
  return Document(std::move(json));
}

const Json& Document::json() const {
  static const Json null;
  return json_ ? *json_ : null;
}

bool Document::is_null() const { return json().is_null(); }

Document Document::with(const Document& more) const {
  Json all = is_null() ? Json::object() : json();
  all.update(more.json());
  return Document(std::move(all));
}

std::string Document::dump(int indent) const {
  return json().dump(indent, ' ', false, Json::error_handler_t::replace);
}

bool Archive::has(const std::string& key) const { return reads() && source_->contains(key); }

bool Archive::reads_text() const { return reads() && source_->is_string(); }

bool Archive::is_null() const { return source_->is_null(); }

Archive Archive::at(const std::string& key) {
  if (reads()) return {&source_->at(key), nullptr};
  if (target_->is_null()) *target_ = Json::object();
  // An object's keys are constant, so to grow by itself it would copy all its values, however deep.
  if (auto& entries = target_->get_ref<Json::object_t&>(); entries.size() == entries.capacity()) {
    Json::object_t larger;
    larger.reserve(2 * entries.size() + 2);
    for (auto& [name, value] : entries) larger.emplace_back(name, std::move(value));
    entries.swap(larger);
  }
  return {nullptr, &(*target_)[key]};
}

Archive Archive::element(std::size_t place) {
  return reads() ? Archive(&source_->at(place), nullptr) : Archive(nullptr, &(*target_)[place]);
}

std::size_t Archive::begin_array() {
  if (reads()) return source_->get_ref<const Json::array_t&>().size();
  *target_ = Json::array();
  return 0;
}

std::vector<std::string> Archive::begin_object() {
  std::vector<std::string> keys;
  if (!reads()) {
    *target_ = Json::object();
    return keys;
  }
  for (const auto& entry : source_->get_ref<const Json::object_t&>()) keys.push_back(entry.first);
  return keys;
}

std::size_t Archive::place_among(std::span<const char* const> words, std::size_t place) {
  std::string word = reads() ? "" : words[place];
  value(word);
  place = std::ranges::find(words, word) - words.begin();
  if (place == words.size()) throw std::invalid_argument("it has the unknown word '" + word + "'");
  return place;
}

template <class T>
void Archive::scalar(T& member) {
  if (reads()) {
    source_->get_to(member);
  } else {
    *target_ = member;
  }
}

void Archive::value(bool& member) { scalar(member); }
void Archive::value(std::int64_t& member) { scalar(member); }
void Archive::value(std::uint64_t& member) { scalar(member); }
void Archive::value(int& member) { scalar(member); }
void Archive::value(unsigned& member) { scalar(member); }
void Archive::value(double& member) { scalar(member); }
void Archive::value(std::string& member) { scalar(member); }
void Archive::value(std::vector<bool>& member) { scalar(member); }

void Archive::value(Document& member) {
  if (reads()) {
    member = Document(*source_);
  } else {
    *target_ = member.json();
  }
}

}  // namespace tessera
