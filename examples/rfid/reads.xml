<?xml version="1.0" encoding="UTF-8"?>
<reads>
  <read at="2026-03-02T12:00:00Z" reader="shelf"><tag>T1</tag><signal>-48</signal></read>
  <read at="2026-03-02T12:00:01Z" reader="shelf"><tag>T1</tag><signal>-50</signal></read>
  <read at="2026-03-02T12:00:02Z" reader="shelf"><tag>T2</tag><signal>-55</signal></read>
  <read at="2026-03-02T12:00:09Z" reader="shelf"><tag>T1</tag><signal>-61</signal></read>
  <read at="2026-03-02T12:00:15Z" reader="shelf"><tag>T1</tag><signal>-66</signal></read>
  <read at="2026-03-02T12:03:00Z" reader="till"><tag>T1</tag><signal>-40</signal></read>
  <read at="2026-03-02T12:03:01Z" reader="till"><tag>T1</tag><signal>-41</signal></read>
  <read at="2026-03-02T12:03:30Z" reader="till"><tag>T2</tag><signal>-82</signal></read>
  <read at="2026-03-02T12:04:00Z" reader="door"><tag>T1</tag><signal>-52</signal></read>
  <read at="2026-03-02T12:04:20Z" reader="door"><tag>T2</tag><signal>-57</signal></read>
  <read at="2026-03-02T12:04:21Z" reader="door"><tag>T2</tag><signal>-59</signal></read>
</reads>
