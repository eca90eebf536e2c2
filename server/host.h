// What the machine, or the container, offers the server.
#pragma once

#include <cstdint>
#include <filesystem>

namespace tensorops::server {

// The least of the host's memory and the limits of this process's control groups.
int64_t AvailableMemory();

// Lets the process open as many files as it may: the usual 1,024 are too few for its connections.
void RaiseFileLimit();

// $XDG_DATA_HOME/tensorops or ~/.local/share/tensorops; empty if there is no home.
std::filesystem::path DefaultDataDir();

}  // namespace tensorops::server
