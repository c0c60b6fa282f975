// The words, numbers and signs of a Minibex file or an option's formula.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include <set>
#include <vector>
#include "core/error.hpp"

namespace tessera::sivia {

class Tokens {
 public:
  enum class Kind : std::uint8_t { name, number, sign, end };

  struct Token {
    Kind kind = Kind::end;
    std::string text;
    int line = 1;
    int column = 1;
    bool opens_line = false;
  };

  // `source` is a file's path, or an option with its value.
  Tokens(std::string content, std::string source, bool is_file);

  [[nodiscard]] const Token& peek() const { return next_; }
  Token take();

  // A sign, or a keyword in any case.
  [[nodiscard]] bool at(std::string_view word) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);

  [[nodiscard]] InputError error(const Token& where, const std::string& problem) const;
  [[nodiscard]] InputError expected(const std::string& wanted) const;

  // What is read as it stands, though the writer may have meant something else. Copies share these.
  void doubt(const Token& where, const std::string& reading) const;
  [[nodiscard]] std::vector<std::string> doubts() const {
    return {doubts_->begin(), doubts_->end()};
  }

 private:
  Token scan();
  void skip_blanks();
  void skip_to(std::size_t position);
  [[nodiscard]] std::size_t end_of_number() const;
  [[nodiscard]] Token here() const;

  [[nodiscard]] const std::string& text() const { return *text_; }

  std::shared_ptr<const std::string> text_;  // shared, so that a copy to look ahead is cheap
  std::shared_ptr<std::set<std::string>> doubts_ = std::make_shared<std::set<std::string>>();
  std::string source_;
  bool is_file_;
  std::size_t at_ = 0, line_start_ = 0;
  int line_ = 1;
  Token next_;
};

}  // namespace tessera::sivia
