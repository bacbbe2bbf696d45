/* The version of the library, the daemon and the clients. The Makefile reads it from here. */
#pragma once

#define COSTATE_VERSION "0.1.0"
