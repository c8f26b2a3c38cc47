// All tests of the page, in one browser. page.bats runs this in a scratch folder, with the commands on PATH.
import './page.test.mjs';
import './choosing.test.mjs';
import './difference.test.mjs';
import './waits.test.mjs';
import './rest.test.mjs';
import './processes.test.mjs';
