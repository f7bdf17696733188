cmake_minimum_required(VERSION 3.16)
project(controller C)

# CMAKE_PREFIX_PATH names the folder that tune.py wrote.
find_package(balance CONFIG REQUIRED)

add_executable(controller main.c)
target_link_libraries(controller PRIVATE balance::static)
