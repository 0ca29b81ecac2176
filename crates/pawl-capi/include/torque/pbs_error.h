#ifndef PAWL_TORQUE
#define PAWL_TORQUE
#endif
#include "../pbs_error.h"
