// VNN-COMP's list of instances: a network, a property and a timeout on each line.
#pragma once

#include <string>
#include <vector>

namespace tessera {

struct Instance {
  std::string network, property;  // as the list has them
  // The files, each perhaps after NAME=. They are found from the list's folder, with or without
  // .gz.
  std::vector<std::string> network_files;
  std::string property_file;
  double timeout = 0;
};

bool is_instance_list(const std::string& path);

// A header and further columns are passed over. Throws InputError that names the line.
std::vector<Instance> read_instances(const std::string& path);

}  // namespace tessera
