// What a page can use without an import.
import React from 'react';
import useBrokenLinks from '@docusaurus/useBrokenLinks';
import MDXComponents from '@theme-init/MDXComponents';
import TabItem from '@theme/TabItem';
import Tabs from '@theme/Tabs';

// The check of links knows only the ids that it is told of, and the theme gives a title none.
function withAnchor(Tag) {
  return function Anchored(props) {
    useBrokenLinks().collectAnchor(props.id);
    return <Tag {...props} />;
  };
}

export default {...MDXComponents, Tabs, TabItem, Anchor: withAnchor('a'), h1: withAnchor('h1')};
