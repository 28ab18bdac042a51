-- History's index now counts each character of Chinese, Japanese and the like as a word. -1 has it made again.
UPDATE counters SET value = -1 WHERE name = 'search' AND value > 0;
