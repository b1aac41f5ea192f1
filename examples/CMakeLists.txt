# A project of its own, which builds against an installed cellarbor.
cmake_minimum_required(VERSION 3.24)
project(examples LANGUAGES C)

find_package(cellarbor 0.1 REQUIRED)
foreach(name in_memory label_cells)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE cellarbor::cellarbor)
endforeach()
