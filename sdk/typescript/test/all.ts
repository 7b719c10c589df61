/** Runs the tests that need no platform, in one process. */

import './a2a.js';
import './callers.js';
import './content.js';
import './fixtures.js';
import './governed-definitions.js';
import './starts.js';
import './testing.js';
import './tool-loop.js';
