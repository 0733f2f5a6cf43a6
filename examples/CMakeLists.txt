# Builds the example against an installed opscope.
cmake_minimum_required(VERSION 3.18)
project(slowest_ops LANGUAGES C)

find_package(opscope 0.1 REQUIRED)
add_executable(slowest_ops slowest_ops.c)
target_link_libraries(slowest_ops PRIVATE opscope::opscope)
